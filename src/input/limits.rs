//! The limits on input files, which docs/inputs.md also states.

pub use crate::files::{NESTING, check_nesting};
use crate::{
    Error, MemoryKind,
    error::{Result, format_bytes, invalid},
};

/// This limits the header of an npy array.
pub const MAX_HEADER_BYTES: usize = 1 << 16;
/// This limits one line or record of text.
pub const MAX_LINE_BYTES: usize = 64 << 20;
/// A compressed file is unpacked to disk, so it may exceed the memory if it grows by at most this factor.
const MAX_COMPRESSION_RATIO: usize = 500;

/// Fails if `stored` bytes unpack to more than both the memory and the compression ratio allow.
pub fn check_unpacked(unpacked: usize, stored: usize, memory: usize) -> Result<()> {
    if unpacked > memory.max(stored.saturating_mul(MAX_COMPRESSION_RATIO)) {
        return Err(Error::Memory {
            task: format!("unpacking {}", format_bytes(stored)),
            kind: MemoryKind::Host,
            need: unpacked,
            free: memory,
            remedy: "store the file uncompressed",
        });
    }
    Ok(())
}

/// Fails unless the size that a header declares, which is the product of `factors`, equals the bytes that are
/// `present`.
pub fn check_size(factors: &[usize], present: usize) -> Result<()> {
    let declared = factors.iter().fold(1u128, |product, &factor| product.saturating_mul(factor as u128));
    if declared > present as u128 {
        return Err(invalid!(
            "it is truncated, or its header is wrong: the header declares {declared} bytes of data, and {present} \
             follow"
        ));
    }
    if declared < present as u128 {
        return Err(invalid!(
            "its header declares {declared} bytes of data, but {present} follow. Was more appended, or is it \
             another format?"
        ));
    }
    Ok(())
}
