//! What a map remembers of how it was made, in whatever format it is written.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Kind, Meta, VECTORS};
use crate::{recipe::Hash, vectors::Shape};

/// The key of a result's metadata that holds its [`Provenance`] as JSON.
pub const PROVENANCE_KEY: &str = "qvis.provenance";

/// Like an artifact's metadata, it holds no time or path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    /// The hash and the shape of the vectors whose rows the points are.
    pub vectors: Hash,
    #[serde(flatten)]
    pub shape: Shape,
    /// The hash of the centers that the column `center` counts among.
    pub centers: Option<Hash>,
    /// The settings of each stage.
    pub settings: BTreeMap<String, Value>,
    /// The value of `input.id`, if it was set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Whether the map has only some of the rows. Its column `row` then says which.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_subset: bool,
}

impl Provenance {
    /// Makes the provenance of a map from the `settings` of each stage that led to it.
    pub fn new(vectors: Hash, shape: Shape, centers: Option<Hash>, settings: BTreeMap<String, Value>) -> Self {
        Self { vectors, shape, centers, settings, id: None, is_subset: false }
    }

    /// Reads it from a map's artifact. Returns `None` if its lineage does not reach the vectors.
    pub fn of_artifact(meta: &Meta) -> Option<Self> {
        let (sources, recipes) = (meta.sources(), meta.lineage().map(|(_, recipe)| recipe));

        Some(Self {
            vectors: *sources.get(VECTORS)?,
            shape: meta.extent.input,
            centers: sources.get(Kind::Centers.name()).copied(),
            settings: recipes.map(|recipe| (recipe.stage.clone(), recipe.settings.clone())).collect(),
            id: None,
            is_subset: false,
        })
    }

    /// One stage's settings, or null.
    pub fn stage(&self, name: &str) -> &Value {
        self.settings.get(name).unwrap_or(&Value::Null)
    }
}
