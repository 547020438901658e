//! Reads the manifests in which some folders list their data files. Their other files are old versions and caches.

use std::{
    collections::BTreeSet,
    fs,
    path::{Component, Path, PathBuf},
};

use serde_json::Value;

use crate::error::{Error, IoContext, Result, invalid};

/// The file in which a run lists its results.
pub const MANIFEST: &str = "manifest.json";
const SPLITS: &str = "dataset_dict.json";

/// Returns the files that a folder's manifest lists, or `None` if it has no manifest.
pub fn listed_files(folder: &Path) -> Result<Option<Vec<PathBuf>>> {
    let is_iceberg = || {
        let mut files = fs::read_dir(folder.join("metadata")).into_iter().flatten().flatten();
        files.any(|file| file.file_name().to_string_lossy().ends_with(".metadata.json"))
    };
    if folder.join("_delta_log").is_dir() {
        delta_files(folder).map(Some)
    } else if folder.join(".hoodie").is_dir() {
        Err(unsupported(folder, "is a Hudi table"))
    } else if is_iceberg() {
        Err(unsupported(folder, "is an Iceberg table"))
    } else if has_splits(folder) {
        let splits = paths_within(folder, read_json(&folder.join(SPLITS))?["splits"].as_array().into_iter().flatten())?;
        let split = |split: &PathBuf| hugging_face_files(split)?.ok_or_else(|| unsupported(split, "has no state.json"));
        Ok(Some(splits.iter().map(split).collect::<Result<Vec<_>>>()?.concat()))
    } else {
        hugging_face_files(folder)
    }
}

/// Returns whether Hugging Face's `DatasetDict.save_to_disk` wrote the folder.
pub fn has_splits(folder: &Path) -> bool {
    folder.join(SPLITS).is_file()
}

/// Returns the names of what a qvis run has left in a folder: its results, their manifest and the links to its
/// artifacts.
pub fn own_results(folder: &Path) -> Vec<String> {
    let Some(manifest) = read_json(&folder.join(MANIFEST)).ok().filter(|manifest| manifest["qvis"].is_string()) else {
        return vec![];
    };
    let written = manifest["written"].as_object().into_iter().flatten().map(|(name, _)| name.clone());
    let results = manifest["results"].as_array().into_iter().flatten().filter_map(|name| Some(name.as_str()?.into()));
    let children = fs::read_dir(folder).into_iter().flatten().flatten();
    let links = children.filter(|child| crate::files::links_to_hash(&child.path()));
    let links = links.map(|link| link.file_name().to_string_lossy().into_owned());
    written.chain(results).chain(links).chain([MANIFEST.into()]).collect()
}

/// Returns the files that `Dataset.save_to_disk` lists in `state.json`. `Dataset.map` later puts its caches beside
/// them.
fn hugging_face_files(folder: &Path) -> Result<Option<Vec<PathBuf>>> {
    let path = folder.join("state.json");
    let state = if path.is_file() { read_json(&path)? } else { Value::Null };
    let Some(files) = state["_data_files"].as_array() else { return Ok(None) };
    if state["_indices_data_files"].as_array().is_some_and(|indices| !indices.is_empty()) {
        return Err(unsupported(folder, "selects its rows through a file of indices"));
    }
    paths_within(folder, files.iter().map(|file| &file["filename"])).map(Some)
}

/// Returns the current files of a Delta table by replaying its log, whose commits are numbered from 0 and add and
/// remove files.
fn delta_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let log = folder.join("_delta_log");
    let version = |file: fs::DirEntry| file.file_name().to_str()?.split('.').next()?.parse::<u64>().ok();
    let latest = fs::read_dir(&log).reading(&log)?.flatten().filter_map(version).max().unwrap_or(0);
    let mut files = BTreeSet::new();
    for commit in (0..=latest).map(|version| log.join(format!("{version:020}.json"))) {
        if !commit.is_file() {
            return Err(unsupported(folder, "is a Delta table whose early commits survive only in a checkpoint"));
        }
        for action in serde_json::Deserializer::from_slice(&fs::read(&commit).reading(&commit)?).into_iter() {
            let action: Value = action.map_err(|error| malformed(&commit, &error))?;
            let mapping = &action["metaData"]["configuration"]["delta.columnMapping.mode"];
            if !action["add"]["deletionVector"].is_null() || mapping.as_str().is_some_and(|mode| mode != "none") {
                return Err(unsupported(folder, "is a Delta table with deletion vectors or renamed columns"));
            }
            let path = |verb: &str| {
                let encoded = action[verb]["path"].as_str()?;
                Some(percent_encoding::percent_decode_str(encoded).decode_utf8_lossy().into_owned())
            };
            if let Some(removed) = path("remove") {
                files.remove(&removed);
            }
            files.extend(path("add"));
        }
    }
    let mut files = Vec::from_iter(files);
    files.sort_by(|a, b| natord::compare(a, b));
    paths_within(folder, &Vec::from_iter(files.into_iter().map(Value::from)))
}

/// Resolves the file names that a manifest in `folder` gives, and fails if one lies outside the folder.
fn paths_within<'a>(folder: &Path, names: impl IntoIterator<Item = &'a Value>) -> Result<Vec<PathBuf>> {
    let is_within = |name: &&str| {
        !name.contains("://") && Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
    };
    let path = |name: &Value| {
        let outside = || unsupported(folder, &format!("has a manifest that lists {name}, a file outside the folder"));
        name.as_str().filter(is_within).map(|name| folder.join(name)).ok_or_else(outside)
    };
    names.into_iter().map(path).collect()
}

fn read_json(path: &Path) -> Result<Value> {
    serde_json::from_slice(&fs::read(path).reading(path)?).map_err(|error| malformed(path, &error))
}

fn malformed(manifest: &Path, error: &serde_json::Error) -> Error {
    invalid!("{} is not valid JSON ({error}): mend it, or name the shards with a glob", manifest.display())
}

fn unsupported(folder: &Path, what: &str) -> Error {
    invalid!("{} {what}, which qvis does not read. Export its rows to plain Parquet files", folder.display())
}
