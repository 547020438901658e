//! What the user says about which parts of a file to read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which columns or arrays of the input are read. These are keys of the `[input]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    /// The column or array that holds the vectors, or the columns that make them up: names or patterns such as `PC*`,
    /// and exclusions such as `!Time`.
    /// Default: the only one that holds vectors, or else all numeric columns but ids and classes.
    #[serde(deserialize_with = "one_or_many")]
    pub vectors: Option<Vec<String>>,
    /// The column that identifies the rows, by which labels, maps and other tables are joined to them. An empty name
    /// joins by position. Default: a column of ids that both tables have.
    pub id: Option<String>,
    /// The labels: a column or array of the input, a file, or `FILE:COLUMN`. Default: none.
    pub labels: Option<String>,
    /// The columns copied to the result: names, patterns and exclusions. Default: all that hold no vectors.
    #[serde(deserialize_with = "one_or_many")]
    pub carry: Option<Vec<String>>,
    /// Whether a text file's first row names the columns. Default: as its content shows.
    pub header: Option<bool>,
}

fn one_or_many<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name or a list of names")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    Ok(Option::deserialize(deserializer)?.map(|names| match names {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    }))
}
