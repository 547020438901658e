//! Checks that artifacts which the user named are whole, and belong with each other and with the input.

use std::{collections::BTreeMap, path::Path};

use super::{
    Kind,
    file::{Decoded, read},
    meta::{Meta, Shard, VECTORS},
};
use crate::{
    error::{Result, invalid},
    recipe::Hash,
};

/// Reads an artifact, and refuses one that is of another `kind` or is only a shard.
pub fn read_unsharded(path: &Path, kind: Kind) -> Result<Decoded> {
    let decoded = read(path)?;
    match &decoded.meta.shard {
        _ if decoded.meta.kind != kind => Err(decoded.meta.wrong_kind_error(kind, path)),
        Some(Shard { number, count, .. }) => Err(invalid!(
            "{} is only shard {number} of {count}: join the shards with `qvis graph --merge` first",
            path.display()
        )),
        None => Ok(decoded),
    }
}

/// Refuses artifacts that descend from different vectors or from different artifacts. Each hash and each metadata comes
/// with the path that an error should name.
pub fn check_ancestry(vectors: Option<(Hash, &Path)>, artifacts: &[(&Meta, &Path)]) -> Result<()> {
    let mut seen = BTreeMap::from_iter(vectors.map(|source| (VECTORS, source)));
    for &(meta, path) in artifacts {
        // Reverse order compares the vectors before the centers and the graph, so that the error names the root cause.
        for (name, hash) in meta.sources().into_iter().rev() {
            let (other_hash, other) = *seen.entry(name).or_insert((hash, path));
            if other_hash != hash {
                return Err(invalid!(
                    "{} and {} do not belong together: they come from different {name} \
                     ({other_hash:.12} and {hash:.12}). Make both from the same",
                    other.display(),
                    path.display()
                ));
            }
        }
    }
    Ok(())
}
