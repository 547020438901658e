//! Settings given on the command line, which take precedence over the pipeline file's.

use serde_json::{Value, json};

use super::spec::{JobSpec, PIPELINE};
use crate::{
    error::{Result, bad_setting},
    recipe::overlay,
};

#[derive(Clone, Debug)]
pub struct Overrides {
    /// The values are nested in tables, as those of a pipeline file are.
    pub tree: Value,
}

impl Default for Overrides {
    fn default() -> Self {
        Self { tree: json!({}) }
    }
}

impl Overrides {
    /// Parses and checks pairs such as `("graph.k", "64")`. Of two values for one key, the later wins.
    pub fn new<'a>(assignments: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut overrides = Self::default();
        for (key, text) in assignments {
            let form = key.split('.').try_fold(&*PIPELINE, |form, name| form.child(name));
            let value = form.map_or(text.into(), |form| form.parse(text));
            let mut tree = key.rsplit('.').fold(value, |value, name| json!({ name: value }));
            PIPELINE.validate(&mut tree)?;
            overlay(&mut overrides.tree, &tree);
        }
        Ok(overrides)
    }

    /// Merges `top` into these overrides. Its values win.
    pub fn overridden_by(mut self, top: &Self) -> Self {
        overlay(&mut self.tree, &top.tree);
        self
    }

    /// Returns the settings for a command that has no pipeline file. A key that the command would ignore is refused:
    /// one for which `applies` is false, or one that only a pipeline has.
    pub fn spec(&self, command: &str, applies: impl Fn(&str) -> bool) -> Result<JobSpec> {
        let needs_pipeline = |key: &str| matches!(key, "input.path" | "output.dir") || key.starts_with("variants");
        match full_keys(&self.tree).into_iter().find(|key| needs_pipeline(key) || !applies(key)) {
            Some(key) => Err(bad_setting!(key, "would have no effect on this `qvis {command}`: remove it")),
            None => JobSpec::from_tree(&self.tree),
        }
    }

    pub(super) fn sets(&self, key: &str) -> bool {
        full_keys(&self.tree).iter().any(|set| set == key)
    }
}

/// Returns the full name of each key in a tree of tables, such as `graph.k`.
fn full_keys(tree: &Value) -> Vec<String> {
    let below = |(name, value): (&String, &Value)| match value {
        Value::Object(_) => full_keys(value).iter().map(|inner| format!("{name}.{inner}")).collect(),
        _ => vec![name.clone()],
    };
    tree.as_object().into_iter().flatten().flat_map(below).collect()
}
