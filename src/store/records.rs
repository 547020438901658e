//! The store's small files: a line with a checksum, then JSON.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{Bucket, Store};
use crate::{
    files::{
        Stamp, {self},
    },
    recipe::{Hash, Recipe, json},
};

/// What a recipe made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub recipe: Recipe,
    pub output: Hash,
    pub bytes: u64,
    /// The device that made it, in words.
    pub device: String,
    pub seconds: f64,
    /// A few figures for the summary.
    pub headline: Map<String, Value>,
}

/// What a pipeline used when it last ran. `gc` keeps all of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The pipeline file, or the result of an `embed`, relative to the store.
    pub owner: PathBuf,
    pub variant: Option<String>,
    /// The key of what is known of the input files.
    pub input: Option<Hash>,
    /// By stage.
    pub steps: BTreeMap<String, Record>,
    /// By file name.
    pub results: BTreeMap<String, Written>,
}

/// A result as qvis left it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Written {
    /// The hash of all that it was made from.
    pub source: Hash,
    pub stamp: Stamp,
}

impl Run {
    pub(super) fn key(&self) -> Hash {
        Hash::of_value(&(&self.owner, &self.variant))
    }
}

impl Store {
    pub fn record(&self, recipe: &Recipe) -> Option<Record> {
        self.read(Bucket::Recipes, recipe.key())
    }

    /// What [`super::Lease::remember_input`] was told under this key.
    pub fn input<T: DeserializeOwned>(&self, key: Hash) -> Option<T> {
        self.read(Bucket::Inputs, key)
    }

    /// The latest run for a file and variant, or an empty one.
    pub fn latest_run(&self, owner: &Path, variant: Option<&str>) -> Run {
        let folder = files::relative(&self.root, owner.parent().unwrap_or(owner)).unwrap_or_default();
        let owner = folder.join(owner.file_name().unwrap_or_default()).to_string_lossy().as_ref().into();
        let empty = Run { owner, variant: variant.map(String::from), ..Run::default() };
        self.read(Bucket::Runs, empty.key()).unwrap_or(empty)
    }

    pub(super) fn read<T: DeserializeOwned>(&self, bucket: Bucket, name: Hash) -> Option<T> {
        let text = fs::read_to_string(self.path(bucket, name)).ok()?;
        let (sum, body) = text.split_once('\n')?;
        (sum == checksum(name, body)).then(|| serde_json::from_str(body).ok())?
    }
}

pub(super) fn seal(name: Hash, value: &impl Serialize) -> String {
    let body = format!("{:#}\n", json(value));
    format!("{}\n{body}", checksum(name, &body))
}

/// Covers the name too, so that a record cannot pass for another.
fn checksum(name: Hash, body: &str) -> String {
    Hash::of_value(&(name, body)).to_string()
}
