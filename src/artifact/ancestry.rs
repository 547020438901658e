//! Checks that artifacts which the user named are whole, and belong with each other and with the input.

use std::{collections::BTreeMap, path::Path};

use super::file::read;
use crate::{
    artifact::{Decoded, Kind, Meta, Shard, VECTORS},
    error::{Result, invalid},
    recipe::Hash,
};

pub fn read_whole(path: &Path, kind: Kind) -> Result<Decoded> {
    let decoded = read(path)?;
    match &decoded.meta.shard {
        _ if decoded.meta.kind != kind => Err(decoded.meta.is_not(kind, path)),
        Some(Shard { number, count, .. }) => Err(invalid!(
            "{} is only shard {number} of {count}: join the shards with `qvis graph --merge` first",
            path.display()
        )),
        None => Ok(decoded),
    }
}

/// Refuses files that descend from different vectors or artifacts.
pub fn check_ancestry(vectors: Option<(Hash, &Path)>, artifacts: &[(&Meta, &Path)]) -> Result<()> {
    let mut seen = BTreeMap::from_iter(vectors.map(|source| (VECTORS, source)));
    for &(meta, path) in artifacts {
        // The vectors come last by name, and are the first cause.
        for (name, hash) in meta.sources().into_iter().rev() {
            let (other_hash, other) = *seen.entry(name).or_insert((hash, path));
            if other_hash != hash {
                return Err(invalid!(
                    "{} and {} do not belong together: they come from different {name} ({other_hash:.12} and {hash:.12}). \
                     Make both from the same",
                    other.display(),
                    path.display()
                ));
            }
        }
    }
    Ok(())
}
