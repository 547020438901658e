//! The store's small files, each of which is a line with a checksum, followed by JSON.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{Store, directory::Bucket};
use crate::{
    files::{self, FileStamp},
    recipe::{Hash, Recipe, json},
};

/// A record says which object a recipe made, and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub recipe: Recipe,
    pub output: Hash,
    pub bytes: u64,
    /// This names the device that made the object, for people to read.
    pub device: String,
    pub seconds: f64,
    /// The summary of a run shows these figures.
    pub headline: Map<String, Value>,
}

/// This lists what a pipeline used when it last ran. `gc` keeps all of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The owner is the pipeline file, or the result of an `embed`. Its path is relative to the store.
    pub owner: PathBuf,
    pub variant: Option<String>,
    /// This is the key under which the facts about the input files are stored.
    pub input: Option<Hash>,
    /// This maps each stage's name to its record.
    pub steps: BTreeMap<String, Record>,
    /// This maps each result's file name to the state in which it was left.
    pub results: BTreeMap<String, WrittenResult>,
}

/// This describes a result as qvis left it, so that a later run can tell whether it is up to date.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WrittenResult {
    /// This is the hash of everything that the result was made from.
    pub source: Hash,
    pub stamp: FileStamp,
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

    /// Tells whether a record's object is present and has the right size. Its content is checked only when it is read.
    pub fn holds(&self, record: &Record) -> bool {
        fs::metadata(self.object_path(record.output)).is_ok_and(|object| object.len() == record.bytes)
    }

    /// Returns the facts that [`super::Lease::remember_input`] stored under this key.
    pub fn input<T: DeserializeOwned>(&self, key: Hash) -> Option<T> {
        self.read(Bucket::Inputs, key)
    }

    /// Returns the latest run of an owner and variant, or an empty run if none is recorded.
    pub fn latest_run(&self, owner: &Path, variant: Option<&str>) -> Run {
        let folder = files::relative(self.root(), owner.parent().unwrap_or(owner)).unwrap_or_default();
        let owner = folder.join(owner.file_name().unwrap_or_default()).to_string_lossy().as_ref().into();
        let empty = Run { owner, variant: variant.map(String::from), ..Run::default() };
        self.read(Bucket::Runs, empty.key()).unwrap_or(empty)
    }

    /// Reads a small file. Returns `None` if it is missing, fails its checksum or does not parse.
    pub(super) fn read<T: DeserializeOwned>(&self, bucket: Bucket, name: Hash) -> Option<T> {
        let text = fs::read_to_string(self.path(bucket, name)).ok()?;
        let (sum, body) = text.split_once('\n')?;
        if sum == checksum(name, body) { serde_json::from_str(body).ok() } else { None }
    }
}

/// Returns the text of the small file `name`, which [`Store::read`] reads back.
pub(super) fn with_checksum(name: Hash, value: &impl Serialize) -> String {
    let body = format!("{:#}\n", json(value));
    format!("{}\n{body}", checksum(name, &body))
}

/// Hashes the name as well as the body, so that one record cannot pass for another.
fn checksum(name: Hash, body: &str) -> String {
    Hash::of_value(&(name, body)).to_string()
}
