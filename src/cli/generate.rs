//! `schema` and `completions`, both generated from the settings.

use clap::Args;
use clap_complete::Shell;
use serde_json::json;

use super::print;
use crate::{
    error::Result,
    schema::{Form, Key},
    settings::PIPELINE,
};

#[derive(Args)]
pub struct SchemaCommand {
    /// Print a reference page instead
    #[arg(long)]
    markdown: bool,
}

impl SchemaCommand {
    pub fn run(self) -> Result<()> {
        if self.markdown {
            return print::to_stdout(&reference());
        }
        let mut schema = PIPELINE.json_schema();
        schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        schema["title"] = "qvis pipeline".into();
        schema["required"] = json!(["input"]);
        schema["properties"]["input"]["required"] = json!(["path"]);
        print::to_stdout(&format!("{schema:#}"))
    }
}

/// Returns the text of docs/settings.md.
fn reference() -> String {
    let rows = |keys: &mut dyn Iterator<Item = &Key>| -> String {
        let row = |Key { name, about, form, .. }: &Key| {
            let words = if let Form::Choice(words) = form { &words[..] } else { &[] };
            let meanings = String::from_iter(words.iter().map(|(word, about)| format!("<br>`{word}`: {about}")));
            format!("| `{name}` | {} | {} |\n", form.allowed_values(), format!("{about}{meanings}").replace('|', "\\|"))
        };
        format!("| Key | Values | Meaning |\n|---|---|---|\n{}", String::from_iter(keys.map(row)))
    };
    let (tables, plain): (Vec<_>, Vec<_>) = PIPELINE.keys().iter().partition(|key| matches!(key.form, Form::Table(_)));
    let tables = tables
        .iter()
        .map(|table| format!("\n## `[{}]`\n\n{}\n\n{}", table.name, table.about, rows(&mut table.form.keys().iter())));
    format!(
        "# Settings\n\nEvery key of a [pipeline file](pipeline.md). On the command line a key is `--set graph.k=64`, \
         or its stage's flag, `--k 64`.\nThis page is the output of `qvis schema --markdown`.\n\n{}{}",
        rows(&mut plain.into_iter()),
        String::from_iter(tables)
    )
}

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut command: clap::Command) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "qvis", &mut script);
        print::to_stdout(&String::from_utf8_lossy(&script))
    }
}
