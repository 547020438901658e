//! A setting that names a file.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::recipe::Hash;

/// It is read as a path and written as the hash of the file's content, so that a recipe holds no path.
/// The pipeline finds the hash. The default is no file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct File {
    pub path: Option<PathBuf>,
    #[serde(skip)]
    pub hash: Option<Hash>,
}

impl Serialize for File {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.hash.serialize(serializer)
    }
}
