//! The readers, and the choice among them.

mod arrays;
mod npy;
mod parquet;
mod table;
mod vecs;

use std::{
    fmt::Display,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
};

use bytes::Bytes;

pub use self::table::concatenate;
use super::{element::Element, source::Source};
use crate::error::{Error, Result, invalid};

/// Opens a file's bytes. For a labels file, `labels` is how many it should hold.
pub fn open(path: &Path, bytes: Bytes, labels: Option<usize>) -> Result<Box<dyn Source>> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    guarded(|| match extension.as_str() {
        "npy" => npy::open(bytes, labels),
        "fvecs" => vecs::open_vecs(bytes, Element::F32, labels),
        "ivecs" => vecs::open_vecs(bytes, Element::I32, labels),
        "parquet" => parquet::open(bytes),
        _ => Err(invalid!("its format is not known")),
    })
}

/// The files of a folder that are its shards.
pub fn shards(files: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    Ok(files)
}

/// Some libraries panic on a damaged file, which is bad input like any other.
pub fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(damaged("its decoder gave up")))
}

fn damaged(cause: impl Display) -> Error {
    invalid!("it is truncated or damaged: {cause}")
}
