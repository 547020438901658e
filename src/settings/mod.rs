//! Every setting of the five stages, defined once.
//!
//! Each table has two types. `…Choices` is what the user typed: every field is optional, and its
//! JSON Schema gives the TOML keys, flags, help text and ranges. `…Settings` is the same table with
//! the defaults filled in from the data's shape; it is all that a stage sees, and part of its recipe.

mod file;
mod resolve;
mod words;

pub use file::File;
pub use resolve::neighbors_for;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Defines a table's two types. The fields under `inherits` are set elsewhere and copied in.
macro_rules! table {
    (
        $(#[doc = $about:literal])*
        $choices:ident => $settings:ident {
            $($(#[doc = $doc:literal])* $(#[schemars($($rule:tt)*)])? $field:ident: $kind:ty,)*
        }
        $(inherits { $($inherited:ident: $inherited_kind:ty,)* })?
    ) => {
        $(#[doc = $about])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $choices {
            $($(#[doc = $doc])* $(#[schemars($($rule)*)])? pub $field: Option<$kind>,)*
        }

        $(#[doc = $about])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub struct $settings {
            $($(#[doc = $doc])* pub $field: $kind,)*
            $($(pub $inherited: $inherited_kind,)*)?
        }
    };
}

// After the macro, which they use.
mod stages;
mod uses;

pub use self::{stages::*, uses::*, words::*};

/// The size of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub rows: usize,
    pub dimension: usize,
}

/// What the user chose for a whole pipeline.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choices {
    pub seed: u64,
    pub space: SpaceChoices,
    pub quantize: QuantizeChoices,
    pub graph: GraphChoices,
    pub weights: WeightsChoices,
    pub project: ProjectChoices,
    pub layout: LayoutChoices,
}

impl Choices {
    /// The files that are named.
    pub fn files(&mut self) -> impl Iterator<Item = &mut File> {
        [&mut self.graph.neighbors, &mut self.graph.distances, &mut self.layout.start].into_iter().flatten()
    }
}

/// The settings of all five stages, consistent with each other and with the input's shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub prepare: PrepareSettings,
    pub quantize: QuantizeSettings,
    pub graph: GraphSettings,
    pub weights: WeightsSettings,
    pub project: ProjectSettings,
    pub layout: LayoutSettings,
}
