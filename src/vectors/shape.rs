//! The size of an input, and its limits.

use serde::{Deserialize, Serialize};

use crate::error::{Result, invalid};

/// The limit on rows follows from row numbers being stored in 32 bits.
pub const MOST_ROWS: usize = u32::MAX as usize - 1;
/// This limits both the values in a vector and the columns in a table.
pub const MOST_DIMENSIONS: usize = 1 << 19;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub rows: usize,
    pub dimension: usize,
}

/// Fails if a shape is empty or exceeds the limits.
pub fn check_shape(rows: usize, dimension: usize) -> Result<()> {
    match (rows, dimension) {
        (0, _) => Err(invalid!("it has no rows")),
        (_, 0) => Err(invalid!("its vectors have no values")),
        _ if rows > MOST_ROWS => Err(invalid!("it has {rows} rows, and the limit is {MOST_ROWS}. Map a sample")),
        _ if dimension > MOST_DIMENSIONS => Err(invalid!(
            "its vectors have {dimension} values, and the limit is {MOST_DIMENSIONS}. Reduce them first, as by PCA"
        )),
        _ => Ok(()),
    }
}
