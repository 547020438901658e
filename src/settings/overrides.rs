//! Settings given on the command line, which stand above the pipeline file's.

use serde_json::{Value, json};

use super::{PIPELINE, Spec};
use crate::{
    error::{Result, bad_setting},
    recipe::overlay,
};

#[derive(Clone, Debug)]
pub struct Overrides {
    pub tree: Value,
    keys: Vec<String>,
}

impl Default for Overrides {
    fn default() -> Self {
        Self { tree: json!({}), keys: Vec::new() }
    }
}

impl Overrides {
    /// Takes pairs such as `("graph.k", "64")`. Of two values for one key, the later stands.
    pub fn new<'a>(assignments: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut overrides = Self::default();
        for (key, text) in assignments {
            let form = key.split('.').try_fold(&*PIPELINE, |form, name| form.child(name));
            let value = form.map_or(text.into(), |form| form.parse(text));
            let mut tree = key.rsplit('.').fold(value, |value, name| json!({ name: value }));
            PIPELINE.conform(&mut tree)?;
            overlay(&mut overrides.tree, &tree);
            overrides.keys.push(key.into());
        }
        Ok(overrides)
    }

    /// Returns these, with `top` laid over them.
    pub fn under(mut self, top: &Self) -> Self {
        overlay(&mut self.tree, &top.tree);
        self.keys.extend_from_slice(&top.keys);
        self
    }

    /// Returns the settings for a command that has no pipeline file. It refuses a key that `applies` does not
    /// take, or that only a pipeline has, since that would be ignored.
    pub fn spec(&self, command: &str, applies: impl Fn(&str) -> bool) -> Result<Spec> {
        let is_pipelines = |key: &str| matches!(key, "input.path" | "output.dir") || key.starts_with("variants");
        match self.keys.iter().find(|key| is_pipelines(key) || !applies(key)) {
            Some(key) => Err(bad_setting!(key, "would have no effect on this `qvis {command}`: remove it")),
            None => Spec::from_tree(&self.tree),
        }
    }

    pub(super) fn sets(&self, key: &str) -> bool {
        self.keys.iter().any(|set| set == key)
    }
}
