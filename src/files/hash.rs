//! The content hashes of files.

use std::{fs, path::Path};

use crate::{error::Result, mapped::map_file, recipe::Hash};

pub fn hash_of_file(path: &Path) -> Result<Hash> {
    map_file(path).map(|bytes| Hash::of(&bytes))
}

/// Tells whether a path is a symbolic link to a file whose name is a hash, as the names of a store's objects are.
pub fn links_to_hash(path: &Path) -> bool {
    fs::read_link(path)
        .is_ok_and(|target| target.file_name().and_then(|name| name.to_str()?.parse::<Hash>().ok()).is_some())
}
