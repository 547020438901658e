//! Caches small facts about the user's files in a store, so that a later run need not read the files.

use serde::{Serialize, de::DeserializeOwned};

use crate::{error::Result, files::WatchedFiles, recipe::Hash, store::Store};

/// Returns what `compute` finds out about some `files`. A store caches the answer until one of the files changes. The
/// `question` must hold everything else that the answer depends on.
pub fn memoized<T: Serialize + DeserializeOwned>(
    store: Option<&Store>,
    question: impl Serialize,
    files: &WatchedFiles,
    compute: impl FnOnce() -> Result<T>,
) -> Result<T> {
    // A pipe has no fingerprint, and so no entry.
    let entry = store
        .and_then(|store| Some((store, Hash::of_value(&(env!("CARGO_PKG_VERSION"), question, files.fingerprint()?)))));
    if let Some(known) = entry.and_then(|(store, key)| store.input(key)) {
        return Ok(known);
    }
    let answer = compute()?;
    files.check_unchanged()?;
    if let Some((store, key)) = entry
        && store.exists()
    {
        // If this fails, the next run merely computes the answer again.
        let _ = store.lease().and_then(|lease| lease.remember_input(key, &answer));
    }
    Ok(answer)
}
