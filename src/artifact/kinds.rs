//! The list of artifacts.

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{columns::Reader, tables::*};

/// One kind of artifact as a Rust type.
pub trait Table: Clone {
    const KIND: Kind;

    fn within(artifact: &Artifact) -> Option<&Self>;
}

/// How a table lies in a file.
pub(super) trait Layout: Sized {
    /// These share the table's buffers wherever they can.
    fn columns(&self) -> Vec<(&'static str, ArrayRef)>;

    /// Those whose number and names depend on the settings.
    fn further_columns(&self) -> Vec<(String, ArrayRef)> {
        Vec::new()
    }

    /// What belongs to the whole table and not to a row.
    fn details(&self) -> Value {
        Value::Null
    }

    /// Checks all that the stages take on trust. The error says what is wrong.
    fn read(file: &Reader) -> Result<Self, String>;
}

macro_rules! artifacts {
    ($($table:ident: $name:literal, $extension:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Kind {
            $(#[serde(rename = $name)] $table,)*
        }

        /// Any one table. Cloning shares its buffers.
        #[derive(Clone, Debug)]
        pub enum Artifact {
            $($table($table),)*
        }

        impl Kind {
            pub fn name(self) -> &'static str {
                match self { $(Self::$table => $name,)* }
            }

            /// `arrow` or `parquet`.
            pub fn extension(self) -> &'static str {
                match self { $(Self::$table => $extension,)* }
            }

            pub(super) fn read(self, file: &Reader) -> Result<Artifact, String> {
                match self { $(Self::$table => $table::read(file).map(Artifact::$table),)* }
            }
        }

        impl Artifact {
            pub fn kind(&self) -> Kind {
                match self { $(Self::$table(_) => Kind::$table,)* }
            }

            pub(super) fn columns(&self) -> Vec<(String, ArrayRef)> {
                let (fixed, further) = match self { $(Self::$table(table) => (table.columns(), table.further_columns()),)* };
                fixed.into_iter().map(|(name, column)| (name.into(), column)).chain(further).collect()
            }

            pub(super) fn details(&self) -> Value {
                match self { $(Self::$table(table) => table.details(),)* }
            }
        }

        $(impl Table for $table {
            const KIND: Kind = Kind::$table;

            fn within(artifact: &Artifact) -> Option<&Self> {
                if let Artifact::$table(table) = artifact { Some(table) } else { None }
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
}
