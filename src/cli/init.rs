//! `init`: a short pipeline file for some data.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::Args;
use serde::Deserialize;
use serde_json::Value;

use super::{options::Invocation, summary};
use crate::{
    artifact::Kind,
    commands::CommandReport,
    engine::Plan,
    error::{IoContext, Result, invalid},
    files::{self, Output, WatchedFiles},
    input,
    schema::{Form, Key},
    settings::PIPELINE,
    stage::{Operands, Setup},
};

/// The keys that most pipelines end up setting. They are written commented out, with the values in force.
const SUGGESTED: [&str; 7] = [
    "input.labels",
    "input.metric",
    "graph.k",
    "weights.perplexity",
    "layout.dimensions",
    "layout.iterations",
    "layout.exaggeration",
];

/// Every generated file ends with this example.
const VARIANT_EXAMPLE: &str = "\n\
    # A variant overrides any key, shares the stages that stay the same, and has its own folder.\n\
    # [variants.apart]\n# layout.exaggeration = 4\n";

#[derive(Args)]
pub struct Init {
    /// A file of vectors, a folder of shards or a glob
    data: String,
    /// The pipeline file to write, which must be new
    #[arg(short, long, value_name = "FILE", default_value = "pipeline.toml")]
    output: PathBuf,
}

impl Init {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        if fs::symlink_metadata(&self.output).is_ok() {
            return Err(invalid!("{} already exists: name another file with -o", self.output.display()));
        }
        let spec = qvis.overrides.spec("init", |_| true)?;
        let here = Path::new("");
        let input = input::open(Path::new(&self.data), &spec.selection, here, qvis.engine.host_memory())?;
        let mut setup = Setup::new(input.shape());
        setup.declared_metric = input.metric();
        let plan = Plan::new(&spec.settings, setup, &Operands::default(), &[Kind::Map])?;
        let mut resolved = Value::from_iter(plan.tasks.into_iter().map(|task| (task.stage.name, task.settings)));
        // The metric is resolved as a part of `quantize`. The name of the labels is only an example.
        resolved["input"] = resolved["quantize"]["space"].take();
        resolved["input"]["labels"] = "label".into();

        let output = Output::new(&self.output, &WatchedFiles::default())?;
        output.check_writable()?;
        // The user gave paths from the working folder, and the file needs them from its own folder.
        let to_here = files::relative(&self.output.with_file_name(""), here).writing(&self.output)?;
        let mut chosen = qvis.overrides.tree.clone();
        chosen["input"]["path"] = to_here.join(&self.data).to_string_lossy().into();
        // The labels may name a column, which is no path.
        if let Some(labels) = &spec.selection.labels
            && input::side_files(&spec.selection, here).len() == 1
        {
            chosen["input"]["labels"] = to_here.join(labels).to_string_lossy().into();
        }
        for table in PIPELINE.keys() {
            for key in table.form.keys().iter().filter(|key| matches!(key.form, Form::Path) && key.name != "path") {
                if let Some(Value::String(path)) = chosen.pointer_mut(&format!("/{}/{}", table.name, key.name)) {
                    *path = to_here.join(&path).to_string_lossy().into();
                }
            }
        }

        let summary = input.describe().summary().replace(char::is_control, " ");
        let mut text =
            format!("# {summary}\n# Run this with `qvis run FILE`. `qvis schema --markdown` lists every key.\n");
        for top in PIPELINE.keys() {
            let entry = |key: &Key| {
                let suggested = SUGGESTED.contains(&format!("{}.{}", top.name, key.name).as_str());
                let suggestion =
                    || line(key, &resolved[&top.name][&key.name]).filter(|_| suggested).map(|line| format!("# {line}"));
                line(key, &chosen[&top.name][&key.name]).or_else(suggestion)
            };
            match String::from_iter(top.form.keys().iter().filter_map(entry)) {
                lines if lines.is_empty() => text.extend(line(top, &chosen[&top.name])),
                lines => text += &format!("\n[{}]\n{lines}", top.name),
            }
        }
        output.write_bytes((text + VARIANT_EXAMPLE).as_bytes())?;
        summary::show(qvis, &CommandReport::of_file(self.output), None)
    }
}

/// Returns a line of TOML that sets the key, with the first sentence of its help as a comment. A null value gives none.
fn line(key: &Key, value: &Value) -> Option<String> {
    let assignment = format!("{} = {}", key.name, toml::Value::deserialize(value).ok()?);
    Some(format!("{assignment:24} # {}.\n", key.about.split(". ").next()?.trim_end_matches('.')))
}
