//! The hashes and metadata of artifacts outside a store.

use std::collections::BTreeMap;

use crate::{
    artifact::{Artifact, Decoded, Encoded, Kind, Meta},
    engine::Plan,
    error::Result,
    recipe::{Hash, Recipe},
    stage::{Operands, Task, UserInput},
    vectors::Shape,
};

/// It gives an artifact the very metadata and hash that it would have in a store.
pub struct Lineage {
    inputs: BTreeMap<UserInput, Hash>,
    shape: Shape,
    known: BTreeMap<Kind, (Hash, Meta)>,
}

impl Lineage {
    pub fn new(inputs: BTreeMap<UserInput, Hash>, shape: Shape) -> Self {
        Self { inputs, shape, known: BTreeMap::new() }
    }

    /// Adds an artifact that was read from a file.
    pub fn add_file(&mut self, file: &Decoded) {
        self.known.insert(file.meta.kind, (Hash::of(&file.bytes), file.meta.clone()));
    }

    /// Adds what a `task` made from artifacts that have been added.
    pub fn add(&mut self, task: &Task, artifact: &Artifact) -> Result<()> {
        let meta = self.meta_for(task, artifact);
        self.known.insert(meta.kind, (Encoded::new(artifact, &meta)?.hash()?, meta));
        Ok(())
    }

    /// Adds the `target`, and all that the `plan` made it from. They must be among the `operands`.
    pub fn trace(&mut self, plan: &Plan, operands: &Operands, target: Kind) -> Result<Hash> {
        for task in plan.due(&[target], |kind| self.known.contains_key(&kind)) {
            self.add(task, &operands.artifacts[&task.stage.makes])?;
        }
        Ok(self.known[&target].0)
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn recipe(&self, task: &Task) -> Recipe {
        task.recipe(&self.inputs, |kind| Some(self.known.get(&kind)?.0))
    }

    pub fn meta_for(&self, task: &Task, artifact: &Artifact) -> Meta {
        let parents = Vec::from_iter(task.reads.iter().map(|kind| &self.known[kind].1));
        Meta::new(artifact, self.recipe(task), self.shape, &parents)
    }

    pub fn into_metas(self) -> Vec<Meta> {
        self.known.into_values().map(|(_, meta)| meta).collect()
    }
}
