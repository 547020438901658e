//! The record of how a map was made, which goes with the map into every format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Kind,
    meta::{Meta, VECTORS},
};
use crate::{recipe::Hash, vectors::Shape};

/// The key of a result's metadata that holds its [`Provenance`] as JSON.
pub const PROVENANCE_KEY: &str = "qvis.provenance";

/// Identifies the vectors and the settings behind a map. Like an artifact's metadata, it holds no time or path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    /// These are the hash and the shape of the vectors that were mapped.
    pub vectors: Hash,
    #[serde(flatten)]
    pub shape: Shape,
    /// This is the hash of the centers that the ids in the column `center` refer to.
    pub centers: Option<Hash>,
    /// Each stage's resolved settings are listed under its name.
    pub settings: BTreeMap<String, Value>,
    /// This is the value of `input.id`, if it was set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// This is true if the map has only some of the rows. Its column `row` then says which.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_subset: bool,
}

impl Provenance {
    /// Makes the provenance of a map from the `settings` of each stage that led to it.
    pub fn new(vectors: Hash, shape: Shape, centers: Option<Hash>, settings: BTreeMap<String, Value>) -> Self {
        Self { vectors, shape, centers, settings, id: None, is_subset: false }
    }

    /// Reads the provenance from the metadata of a map's artifact. Returns `None` if the lineage does not reach the
    /// vectors.
    pub fn of_artifact(meta: &Meta) -> Option<Self> {
        let sources = meta.sources();
        let recipes = meta.lineage().map(|(_, recipe)| recipe);
        Some(Self {
            vectors: *sources.get(VECTORS)?,
            shape: meta.extent.input,
            centers: sources.get(Kind::Centers.name()).copied(),
            settings: recipes.map(|recipe| (recipe.stage.clone(), recipe.settings.clone())).collect(),
            id: None,
            is_subset: false,
        })
    }

    /// Returns one stage's settings, or null if that stage had no part in the map.
    pub fn stage(&self, name: &str) -> &Value {
        self.settings.get(name).unwrap_or(&Value::Null)
    }
}
