//! Content hashes, and the recipes that say how an artifact is made.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A BLAKE3 hash, written as 64 hexadecimal digits. A precision, as in `{:.12}`, shortens it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Hash([u8; 32]);

impl Hash {
    /// Hashes on the current rayon pool.
    pub fn of(bytes: &[u8]) -> Self {
        blake3::Hasher::new().update_rayon(bytes).finalize().into()
    }

    /// Hashes a value's JSON. The keys are sorted first, so that the order of a struct's fields does not count.
    pub fn of_value(value: &impl Serialize) -> Self {
        let mut value = json(value);
        value.sort_all_objects();
        blake3::hash(value.to_string().as_bytes()).into()
    }
}

impl From<blake3::Hash> for Hash {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl FromStr for Hash {
    type Err = blake3::HexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(text).map(Self::from)
    }
}

impl From<Hash> for String {
    fn from(hash: Hash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for Hash {
    type Error = blake3::HexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// The names of the inputs that the user may give to a stage or leave out.
const OPTIONAL_INPUTS: [&str; 3] = ["neighbors", "start", "labels"];

/// Everything that determines an artifact's content. Paths, times, threads and the device are left out, so that a
/// result made on one machine serves another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub stage: String,
    /// This is the version of the stage's algorithm.
    pub version: u32,
    /// These are the resolved settings that affect the result, under the names that the user knows them by.
    pub settings: Value,
    /// Each input's hash is listed under its name, which is `vectors`, an optional input or a kind of artifact.
    pub inputs: BTreeMap<String, Hash>,
}

impl Recipe {
    /// Returns the key under which a store caches the result.
    pub fn key(&self) -> Hash {
        Hash::of_value(self)
    }

    /// Lists how this differs from an earlier recipe of its stage, such as `iterations 400 → 800`.
    pub fn changes_since(&self, earlier: &Recipe) -> Vec<String> {
        if earlier.version != self.version {
            return vec![format!("algorithm version {} → {}", earlier.version, self.version)];
        }
        let mut changes = Vec::new();
        let [before, now] = [earlier, self].map(|recipe| BTreeMap::from_iter(recipe.named_settings()));
        // A setting is declared before those whose defaults follow it. Going by the order of declaration therefore
        // lists the cause of a change before its effects.
        let mut seen = BTreeSet::new();
        for (name, _) in [self, earlier].into_iter().flat_map(Self::named_settings) {
            let [old, new] = [&before, &now].map(|settings| settings.get(&name).map(String::as_str));
            if old != new && seen.insert(name.clone()) {
                changes.push(format!("{name} {} → {}", old.unwrap_or("unset"), new.unwrap_or("unset")));
            }
        }
        for name in earlier.inputs.keys() {
            if OPTIONAL_INPUTS.contains(&name.as_str()) && !self.inputs.contains_key(name) {
                changes.push(format!("{name} removed"));
            }
        }
        for (name, hash) in &self.inputs {
            if earlier.inputs.get(name) != Some(hash) {
                changes.push(format!("{name} changed"));
            }
        }
        changes
    }

    /// Returns each setting's name and its value as text. The keys of a nested table appear under their own names.
    pub fn named_settings(&self) -> Vec<(String, String)> {
        fn leaves(name: &str, value: &Value) -> Vec<(String, String)> {
            match value {
                Value::Object(table) => table.iter().flat_map(|(name, value)| leaves(name, value)).collect(),
                Value::String(text) => vec![(name.into(), text.clone())],
                _ => vec![(name.into(), value.to_string())],
            }
        }
        leaves("", &self.settings)
    }
}

/// Converts one of qvis's own types to JSON, which cannot fail.
pub fn json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("qvis's types have only text keys")
}

/// Merges `top` into `base`. Tables are merged key by key, and any other value of `top` replaces that of `base`.
pub fn overlay(base: &mut Value, top: &Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.iter().for_each(|(name, value)| overlay(base.entry(name).or_insert(Value::Null), value));
        }
        (base, top) => *base = top.clone(),
    }
}
