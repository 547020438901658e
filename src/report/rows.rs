//! Samples of rows, and the chunks in which rows are shared among the cores.

use crate::random::{Purpose, Random};

/// One core takes this many rows at a time.
pub const ROWS_PER_CHUNK: usize = 1 << 17;
/// A sample of this many rows is enough to estimate a quantile.
pub const SAMPLE_ROWS: usize = 1 << 16;

/// Returns up to `count` of the rows `0..rows`, in ascending order. The sample is the same every time.
pub fn sample(count: usize, rows: usize) -> Vec<u32> {
    Random::new(0, Purpose::Sample).sample(count, rows)
}

/// Returns up to `count` of the given rows, in their order.
pub fn sample_from(count: usize, rows: &[u32]) -> Vec<u32> {
    sample(count, rows.len()).into_iter().map(|at| rows[at as usize]).collect()
}
