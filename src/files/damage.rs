//! Guards that keep a damaged or crafted file from crashing its decoder.

use std::{
    fmt::Display,
    panic::{AssertUnwindSafe, catch_unwind},
};

use crate::error::{Error, Result, invalid};

/// Brackets, groups and columns may nest at most this deep, because decoders recurse on them and could overflow the
/// stack.
pub const NESTING: usize = 32;

pub fn check_nesting(depth: usize) -> Result<()> {
    if depth > NESTING { Err(too_deep()) } else { Ok(()) }
}

pub(super) fn too_deep() -> Error {
    invalid!("it nests deeper than the limit of {NESTING} levels")
}

/// Runs a decoder, and turns its panic into an error. Some libraries panic on a damaged file, which is bad input like
/// any other.
pub fn catch_decoder_panic<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(damaged("its decoder gave up")))
}

/// Returns the error for a file that cannot be decoded. The caller adds the name of the file.
pub fn damaged(cause: impl Display) -> Error {
    invalid!("it is truncated or damaged: {cause}")
}
