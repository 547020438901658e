//! The list of all kinds of artifact, and the enums that dispatch over them.

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    anchors::Anchors,
    centers::Centers,
    columns::{ColumnReader, Extent},
    graph::Graph,
    map::Map,
    preparation::Preparation,
    scores::Scores,
    tabular::{Figures, Tabular},
    weights::Weights,
};

/// Declares [`Kind`] and [`Artifact`] from each artifact's type, its name and the extension of its file.
macro_rules! artifacts {
    ($($artifact:ident: $name:literal, $extension:literal;)*) => {
        /// Names the result of a stage.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Kind {
            $(#[serde(rename = $name)] $artifact,)*
        }

        /// The result of any stage. A clone shares its buffers.
        #[derive(Clone, Debug)]
        pub enum Artifact {
            $($artifact($artifact),)*
        }

        /// Links the type of an artifact to its [`Kind`].
        pub trait ArtifactType: Clone + Into<Artifact> {
            const KIND: Kind;

            /// Returns the content of `artifact`, if it is of this type.
            fn within(artifact: &Artifact) -> Option<&Self>;
        }

        impl Kind {
            pub fn name(self) -> &'static str {
                match self { $(Self::$artifact => $name,)* }
            }

            /// Returns `arrow` or `parquet`.
            pub fn extension(self) -> &'static str {
                match self { $(Self::$artifact => $extension,)* }
            }

            /// Returns the file's name in a folder of results. The map is `layout.parquet` there, because `map.parquet`
            /// is the map joined with the input's columns.
            pub fn file_name(self) -> String {
                format!("{}.{}", if self == Self::Map { "layout" } else { self.name() }, self.extension())
            }

            pub(super) fn format(self) -> u32 {
                match self { $(Self::$artifact => $artifact::FORMAT,)* }
            }

            pub(super) fn read(self, file: &ColumnReader) -> Result<Artifact, String> {
                match self { $(Self::$artifact => $artifact::read(file).map(Artifact::$artifact),)* }
            }
        }

        impl Artifact {
            pub fn kind(&self) -> Kind {
                match self { $(Self::$artifact(_) => Kind::$artifact,)* }
            }

            pub fn headline(&self) -> Figures {
                match self { $(Self::$artifact(inner) => inner.headline(),)* }
            }

            pub fn statistics(&self, extent: Extent) -> Value {
                match self { $(Self::$artifact(inner) => inner.statistics(extent),)* }
            }

            pub(super) fn columns(&self) -> Vec<(String, ArrayRef)> {
                let fixed = match self { $(Self::$artifact(inner) => inner.columns(),)* };
                let further = match self { $(Self::$artifact(inner) => inner.further_columns(),)* };
                fixed.into_iter().map(|(name, column)| (name.into(), column)).chain(further).collect()
            }

            pub(super) fn details(&self) -> Value {
                match self { $(Self::$artifact(inner) => inner.details(),)* }
            }
        }

        $(impl ArtifactType for $artifact {
            const KIND: Kind = Kind::$artifact;

            fn within(artifact: &Artifact) -> Option<&Self> {
                if let Artifact::$artifact(inner) = artifact { Some(inner) } else { None }
            }
        }

        impl From<$artifact> for Artifact {
            fn from(inner: $artifact) -> Self {
                Self::$artifact(inner)
            }
        })*
    };
}

artifacts! {
    Preparation: "preparation", "arrow";
    Centers: "centers", "arrow";
    Graph: "graph", "arrow";
    Weights: "weights", "arrow";
    Anchors: "anchors", "parquet";
    Map: "map", "parquet";
    Scores: "scores", "arrow";
}
