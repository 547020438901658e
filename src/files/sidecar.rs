//! A hidden file beside a result, which holds what the result's own format cannot.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Output, Watched};
use crate::{
    error::Result,
    mapped::map_file,
    recipe::{Hash, json},
};

#[derive(Serialize, Deserialize)]
pub struct Sidecar {
    /// The hash of the result as it was written. The metadata says nothing of a file with another.
    hash: Hash,
    pub metadata: BTreeMap<String, String>,
    /// The files that were written beside the result to describe it, by name.
    companions: BTreeMap<String, Hash>,
}

impl Sidecar {
    /// The sidecar of a file that has not changed since it was written.
    pub fn of_unchanged(result: &Path) -> Option<Self> {
        Self::read(result).filter(|sidecar| hash_of_file(result).is_ok_and(|hash| hash == sidecar.hash))
    }

    /// Records a result that has just been written, and removes the companions of the one that it replaced.
    /// Returns what the user should know of that.
    pub fn update(
        result: &Path,
        metadata: BTreeMap<String, String>,
        companions: &[PathBuf],
        inputs: &Watched,
    ) -> Result<Vec<String>> {
        let name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
        let companions =
            companions.iter().map(|path| Ok((name(path), hash_of_file(path)?))).collect::<Result<BTreeMap<_, _>>>()?;
        let earlier = Self::read(result);
        let stale =
            earlier.iter().flat_map(|earlier| &earlier.companions).filter(|(name, _)| !companions.contains_key(*name));
        let stale = stale.filter(|(name, _)| Path::new(name).file_name().is_some_and(|only| only == name.as_str()));
        let notes = stale
            .filter_map(|(name, &hash)| remove_if_unchanged(&result.with_file_name(name), Some(hash), inputs))
            .collect();
        if !metadata.is_empty() || !companions.is_empty() {
            let sidecar = Self { hash: hash_of_file(result)?, metadata, companions };
            Output::new(&Self::path(result), &Watched::default())?
                .write_bytes(format!("{}\n", json(&sidecar)).as_bytes())?;
        } else if earlier.is_some() {
            // One that stays behind no longer has the result's hash, and so says nothing.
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

pub fn hash_of_file(path: &Path) -> Result<Hash> {
    map_file(path).map(|bytes| Hash::of(&bytes))
}

/// Removes a result that describes an earlier map, and says what became of it. A file that no longer has the `hash` that
/// it was written with, is a link, is write-protected or is now an input is the user's, and stays.
pub fn remove_if_unchanged(path: &Path, hash: Option<Hash>, inputs: &Watched) -> Option<String> {
    let is_ours =
        path.symlink_metadata().ok()?.is_file() && Output::new(path, inputs).is_ok() && hash_of_file(path).ok() == hash;
    Some(match is_ours.then(|| fs::remove_file(path)) {
        Some(Ok(())) => format!("removed {}, which the settings no longer call for", path.display()),
        Some(Err(error)) => format!("{} is from an earlier run, and was not removed: {error}", path.display()),
        None => {
            format!("{} may describe an earlier map. It has been changed or is in use, so it stays", path.display())
        }
    })
}
