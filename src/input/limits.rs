//! The limits on input. docs/inputs.md states them.

pub use crate::files::{NESTING, check_nesting};
use crate::{
    Error, MemoryKind,
    error::{Result, in_bytes, invalid},
};

/// Bytes in the header of an npy array.
pub const MAX_HEADER_BYTES: usize = 1 << 16;
/// Bytes in a line of text.
pub const MAX_LINE_BYTES: usize = 64 << 20;
/// A compressed file is unpacked to disk, so it may exceed the memory if it is at most this many times its stored size.
const MAX_COMPRESSION_RATIO: usize = 500;

/// Bounds what a file of `stored` bytes may unpack to on disk.
pub fn check_unpacked(unpacked: usize, stored: usize, memory: usize) -> Result<()> {
    if unpacked > memory.max(stored.saturating_mul(MAX_COMPRESSION_RATIO)) {
        return Err(Error::Memory {
            task: format!("unpacking {}", in_bytes(stored)),
            kind: MemoryKind::Host,
            need: unpacked,
            free: memory,
            remedy: "store the file uncompressed",
        });
    }
    Ok(())
}

/// Compares the size that a header declares, as a product, with the bytes that follow it.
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
