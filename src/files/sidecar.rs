//! A hidden file beside a result, which holds what the result's own format cannot.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Output, WatchedFiles, hash_of_file};
use crate::{
    error::Result,
    recipe::{Hash, json},
};

/// The sidecar of a result `NAME` is the JSON file `.NAME.qvis-meta` in the same folder.
#[derive(Serialize, Deserialize)]
pub struct Sidecar {
    /// This is the hash of the result as it was written. The metadata does not apply to a file with another hash.
    hash: Hash,
    pub metadata: BTreeMap<String, String>,
    /// This maps the name of each file that was written along with the result to that file's hash.
    companions: BTreeMap<String, Hash>,
}

impl Sidecar {
    /// Returns the sidecar of a result, provided that the result has not changed since it was written.
    pub fn of_unchanged(result: &Path) -> Option<Self> {
        Self::read(result).filter(|sidecar| hash_of_file(result).is_ok_and(|hash| hash == sidecar.hash))
    }

    /// Records a result that has just been written, and removes any companions of the replaced result that the new one
    /// lacks. Returns a note for the user on each of those.
    pub fn update(
        result: &Path,
        metadata: BTreeMap<String, String>,
        companions: &[PathBuf],
        inputs: &WatchedFiles,
    ) -> Result<Vec<String>> {
        let name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
        let companions =
            companions.iter().map(|path| Ok((name(path), hash_of_file(path)?))).collect::<Result<BTreeMap<_, _>>>()?;
        let earlier = Self::read(result);
        let mut notes = Vec::new();
        for (name, &hash) in earlier.iter().flat_map(|earlier| &earlier.companions) {
            // A name with a folder in it could lead anywhere, and qvis never records one.
            let is_plain_name = Path::new(name).file_name().is_some_and(|last| last == name.as_str());
            if is_plain_name && !companions.contains_key(name) {
                notes.extend(remove_if_unchanged(&result.with_file_name(name), Some(hash), inputs));
            }
        }
        if !metadata.is_empty() || !companions.is_empty() {
            let sidecar = Self { hash: hash_of_file(result)?, metadata, companions };
            Output::new(&Self::path(result), &WatchedFiles::default())?
                .write_bytes(format!("{}\n", json(&sidecar)).as_bytes())?;
        } else if earlier.is_some() {
            // A sidecar that cannot be removed is harmless, because its hash no longer matches the result.
            let _ = fs::remove_file(Self::path(result));
        }
        Ok(notes)
    }

    fn read(result: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(Self::path(result)).ok()?).ok()
    }

    fn path(result: &Path) -> PathBuf {
        let result = fs::canonicalize(result).unwrap_or(result.into());
        result.with_file_name(format!(".{}.qvis-meta", result.file_name().unwrap_or_default().display()))
    }
}

/// Removes a result that describes an earlier map, and returns a note on what became of it, or `None` if there is no
/// such file. A file is the user's, and stays, if it no longer has the `hash` that it was written with, or if it is a
/// link, is write-protected or is now an input.
pub fn remove_if_unchanged(path: &Path, hash: Option<Hash>, inputs: &WatchedFiles) -> Option<String> {
    let is_ours =
        path.symlink_metadata().ok()?.is_file() && Output::new(path, inputs).is_ok() && hash_of_file(path).ok() == hash;
    let shown = path.display();
    if !is_ours {
        return Some(format!("{shown} may describe an earlier map. It has been changed or is in use, so it stays"));
    }
    Some(match fs::remove_file(path) {
        Ok(()) => format!("removed {shown}, which the settings no longer call for"),
        Err(error) => format!("{shown} is from an earlier run, and was not removed: {error}"),
    })
}
