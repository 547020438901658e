//! The limits on input. docs/inputs.md states them.

use indicatif::BinaryBytes;

use crate::error::{Result, invalid};
pub use crate::files::{NESTING, check_nesting};

/// Row numbers are 32-bit.
pub const ROWS: usize = u32::MAX as usize - 1;
/// Values in a vector, and columns in a table. A row must fit one buffer on its way to the GPU.
pub const DIMENSION: usize = 1 << 19;
/// Bytes in the header of an npy array.
pub const HEADER: usize = 1 << 16;
/// Bytes in a line of text.
pub const LINE: usize = 64 << 20;
/// A compressed file is unpacked to disk, so it may exceed the memory if it is at most this many times its stored size.
const RATIO: usize = 500;

/// Bounds what a file of `stored` bytes may unpack to on disk.
pub fn check_unpacked(unpacked: usize, stored: usize, memory: usize) -> Result<()> {
    if unpacked > memory.max(stored.saturating_mul(RATIO)) {
        let [stored, unpacked, memory] = [stored, unpacked, memory].map(|bytes| BinaryBytes(bytes as u64));
        return Err(invalid!(
            "{stored} of it unpack to {unpacked}, and the limit is the free memory, {memory}. \
             Allow more with --memory, or store it uncompressed"
        ));
    }
    Ok(())
}

pub fn check_shape(rows: usize, dimension: usize) -> Result<()> {
    match (rows, dimension) {
        (0, _) => Err(invalid!("it has no rows")),
        (_, 0) => Err(invalid!("its vectors have no values")),
        _ if rows > ROWS => Err(invalid!("it has {rows} rows, and the limit is {ROWS}. Map a sample")),
        _ if dimension > DIMENSION => Err(invalid!(
            "its vectors have {dimension} values, and the limit is {DIMENSION}. Reduce them first, as by PCA"
        )),
        _ => Ok(()),
    }
}

/// Compares the size that a header declares, as a product, with the bytes that follow it.
pub fn check_size(factors: &[usize], present: usize) -> Result<()> {
    let declared = factors.iter().fold(1u128, |product, &factor| product.saturating_mul(factor as u128));
    if declared > present as u128 {
        return Err(invalid!(
            "it is truncated, or its header is wrong: the header declares {declared} bytes of data, and {present} follow"
        ));
    }
    if declared < present as u128 {
        return Err(invalid!(
            "its header declares {declared} bytes of data, but {present} follow. Was more appended, or is it another format?"
        ));
    }
    Ok(())
}
