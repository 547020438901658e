//! What an artifact's file says about itself. It holds no time or path, so equal runs give equal bytes.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Artifact, Extent, Kind};
use crate::{
    recipe::{Hash, Recipe},
    vectors::Shape,
};

/// The name of the input's vectors among a recipe's inputs.
pub const VECTORS: &str = "vectors";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    /// The version of this kind's columns and details.
    pub format: u32,
    pub kind: Kind,
    pub extent: Extent,
    pub recipe: Recipe,
    /// The recipe of every artifact that this one descends from.
    pub ancestors: BTreeMap<Kind, Recipe>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub details: Value,
}

/// Marks a file that holds only part of a table's rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1 to `count`.
    pub number: usize,
    pub count: usize,
    /// The kind of device that made it.
    pub device: String,
}

impl Shard {
    /// This shard's part of `rows`.
    pub fn rows(&self, rows: usize) -> Range<usize> {
        let edge = |number: usize| (rows as u128 * number as u128 / self.count.max(1) as u128) as usize;
        edge(self.number.saturating_sub(1))..edge(self.number)
    }
}

impl Meta {
    /// For an artifact that `recipe` made from `parents`, all descending from an input of the given shape.
    pub fn new(artifact: &Artifact, recipe: Recipe, input: Shape, parents: &[&Meta]) -> Self {
        let centers = match artifact {
            Artifact::Centers(centers) => centers.vectors.rows(),
            _ => parents.iter().map(|parent| parent.extent.centers).max().unwrap_or(0),
        };
        let ancestors = parents.iter().flat_map(|parent| parent.lineage());
        Self {
            format: artifact.kind().format(),
            kind: artifact.kind(),
            extent: Extent { input, centers },
            recipe,
            ancestors: ancestors.map(|(kind, recipe)| (kind, recipe.clone())).collect(),
            shard: None,
            details: artifact.details(),
        }
    }

    /// The ancestors' recipes, then this artifact's.
    pub fn lineage(&self) -> impl Iterator<Item = (Kind, &Recipe)> {
        self.ancestors.iter().map(|(&kind, recipe)| (kind, recipe)).chain([(self.kind, &self.recipe)])
    }

    /// The hash of all that this artifact descends from, the vectors included.
    pub fn sources(&self) -> BTreeMap<&str, Hash> {
        let inputs = self.lineage().flat_map(|(_, recipe)| &recipe.inputs);
        inputs.map(|(name, &hash)| (name.as_str(), hash)).collect()
    }

    /// The number of points that a per-point table has.
    pub(super) fn points(&self) -> usize {
        let rows = self.extent.input.rows;
        self.shard.as_ref().map_or(rows, |shard| shard.rows(rows).len())
    }
}
