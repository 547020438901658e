//! Long outputs, which are encoded on all cores and written in order.

use std::{
    io::{self, Write},
    ops::Range,
};

use rayon::prelude::*;

/// One core formats this many rows at a time.
const ROWS_PER_CHUNK: usize = 1 << 14;

/// Splits `0..rows` into chunks, and writes the bytes that `format` returns for each, in order.
pub fn write_row_chunks<T: AsRef<[u8]> + Send>(
    mut out: impl Write + Send,
    rows: usize,
    format: impl Fn(Range<usize>) -> io::Result<T> + Sync,
) -> io::Result<()> {
    let first_rows = (0..rows).step_by(ROWS_PER_CHUNK);
    let encode = |first: usize| format(first..rows.min(first + ROWS_PER_CHUNK));
    encode_and_write(first_rows, 2 * rayon::current_num_threads(), encode, |chunk| out.write_all(chunk.as_ref()))
}

/// Encodes the jobs in parallel, `batch_size` at a time, and writes the results in the order of the jobs. Each batch is
/// written while the next is encoded, so at most two batches are in memory.
pub fn encode_and_write<T: Send, E: Send>(
    jobs: impl Iterator<Item = usize>,
    batch_size: usize,
    encode: impl Fn(usize) -> Result<T, E> + Sync,
    mut write: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    let mut encoded = Vec::new();
    for batch in Vec::from_iter(jobs).chunks(batch_size) {
        let encode_batch = || batch.par_iter().map(|&job| encode(job)).collect();
        let (written, next) = rayon::join(|| encoded.into_iter().try_for_each(&mut write), encode_batch);
        encoded = written.and(next)?;
    }
    encoded.into_iter().try_for_each(write)
}
