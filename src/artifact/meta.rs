//! The metadata in an artifact's file. It holds no time or path, so equal runs give equal bytes.

use std::{collections::BTreeMap, ops::Range, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Artifact, Kind, columns::Extent};
use crate::{
    error::{Error, invalid},
    recipe::{Hash, Recipe},
    vectors::Shape,
};

/// The name of the input's vectors among a recipe's inputs.
pub const VECTORS: &str = "vectors";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    /// This is the version of this kind's columns and details.
    pub format: u32,
    pub kind: Kind,
    pub extent: Extent,
    pub recipe: Recipe,
    /// This holds the recipe of every artifact that this one descends from.
    pub ancestors: BTreeMap<Kind, Recipe>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// These values belong to the whole table, and only the artifact's own type interprets them.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub details: Value,
}

/// Marks a file that holds only part of a table's rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// Shards are numbered from 1 to `count`.
    pub number: usize,
    pub count: usize,
    /// This is the kind of device that made the shard. Only shards from the same kind can be merged.
    pub device: String,
}

impl Shard {
    /// Returns this shard's range of a table that has this many `rows`.
    pub fn rows(&self, rows: usize) -> Range<usize> {
        let boundary = |number: usize| (rows as u128 * number as u128 / self.count.max(1) as u128) as usize;
        boundary(self.number.saturating_sub(1))..boundary(self.number)
    }
}

impl Meta {
    /// Makes the metadata of an artifact that `recipe` made from `parents`. They all descend from vectors of the shape
    /// `input`.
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

    /// Returns the ancestors' recipes, and then this artifact's own.
    pub fn lineage(&self) -> impl Iterator<Item = (Kind, &Recipe)> {
        self.ancestors.iter().map(|(&kind, recipe)| (kind, recipe)).chain([(self.kind, &self.recipe)])
    }

    /// Returns the hash of everything that this artifact descends from, the vectors included, by its name in a recipe.
    pub fn sources(&self) -> BTreeMap<&str, Hash> {
        let inputs = self.lineage().flat_map(|(_, recipe)| &recipe.inputs);
        inputs.map(|(name, &hash)| (name.as_str(), hash)).collect()
    }

    /// Returns how many rows the file must have, if it has a row for each point.
    pub(super) fn points(&self) -> usize {
        let rows = self.extent.input.rows;
        self.shard.as_ref().map_or(rows, |shard| shard.rows(rows).len())
    }

    /// Returns the error for a file at `path` that has this metadata, where another kind was `wanted`.
    pub(super) fn wrong_kind_error(&self, wanted: Kind, path: &Path) -> Error {
        invalid!("{} holds the {}, not the {} that is needed here", path.display(), self.kind.name(), wanted.name())
    }
}
