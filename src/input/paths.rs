//! The files behind a path.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::formats;
use crate::error::{IoContext, Result, invalid};

/// The files behind a file, a folder or a glob, in natural order: `part-2` before `part-10`.
pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    let pattern = path.to_string_lossy();
    let mut found = if !path.exists() && pattern.contains(['*', '?', '[']) {
        expand(&pattern, path)?
    } else if fs::metadata(path).reading(path)?.is_dir() {
        let mut found = expand(&format!("{}/**/*", glob::Pattern::escape(&pattern)), path)?;
        // Spark keeps unfinished shards in `_temporary`.
        found.retain(|file| !file.strip_prefix(path).is_ok_and(|within| within.iter().any(is_marker)));
        formats::shards(found)?
    } else {
        return Ok(vec![path.into()]);
    };
    if found.is_empty() {
        return Err(invalid!("{} has no files of vectors", path.display()));
    }
    found.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()));
    Ok(found)
}

fn expand(pattern: &str, path: &Path) -> Result<Vec<PathBuf>> {
    let matches = glob::glob(pattern).map_err(|error| invalid!("{} is not a valid glob: {error}", path.display()))?;
    let mut found = matches.map(|file| file.map_err(std::io::Error::from).reading(path)).collect::<Result<Vec<_>>>()?;
    found.retain(|file| !file.is_dir() && !file.file_name().is_some_and(is_marker));
    Ok(found)
}

/// The `key=value` folders that lead from `root` to `file`, in which Hive, Spark and pyarrow keep a
/// column that they partition by.
pub fn partitions(root: &Path, file: &Path) -> impl Iterator<Item = (String, Option<String>)> {
    let shared = file.iter().zip(root).take_while(|(ours, theirs)| ours == theirs).count();
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = file.parent().into_iter().flatten().skip(shared).filter_map(|folder| folder.to_str()?.split_once('='));
    pairs.map(move |(key, value)| (decode(key), (value != "__HIVE_DEFAULT_PARTITION__").then(|| decode(value))))
}

/// Such as `_SUCCESS`, `_metadata`, `.DS_Store` and `.part-0.crc`.
fn is_marker(name: &std::ffi::OsStr) -> bool {
    matches!(name.as_encoded_bytes().first(), Some(b'_' | b'.'))
}
