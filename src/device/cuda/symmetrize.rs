//! Joins each directed edge with its reverse. The result leaves the GPU a range of rows at a time.

use rayon::prelude::*;

use super::{
    Cuda,
    launch::{Launch, WARP},
};
use crate::{
    device::{Device, Sparse, Table, host},
    error::Result,
    matrix::Matrix,
};

/// The most arrivals that one warp sorts.
const MOST_FOR_A_WARP: u32 = 1024;
/// Larger ranges are no faster.
const MOST_RANGE_BYTES: usize = 2 << 30;

pub fn symmetrize(cuda: &Cuda, neighbors: &Matrix<u32>, probabilities: &Table<Cuda>) -> Result<Sparse> {
    let (rows, k) = (neighbors.rows(), neighbors.width() as u32);
    let (ids, arrivals) = (cuda.upload(neighbors.values(), neighbors.width())?, cuda.filled::<u32>(rows, 1, 0)?);
    cuda.launch("count_arrivals", Launch::warps(rows), &[&ids.address(), &(rows as u64), &k, &arrivals.address()])?;
    let counts = cuda.download(&arrivals)?;
    let mut sparse = Sparse::with_arrivals(neighbors.width(), &counts);

    // Each entry takes 8 bytes; so does each row's offset, and rows have at least one entry.
    let most_entries = (cuda.memory.room().min(MOST_RANGE_BYTES) / (8 + 12usize.div_ceil(k as usize))) as i64;
    let (mut columns, mut values, mut first) = (sparse.columns.as_mut_slice(), sparse.values.as_mut_slice(), 0);
    while first < rows {
        let ends = &sparse.offsets[first + 1..];
        let count = ends.partition_point(|end| end - sparse.offsets[first] <= most_entries).max(1);
        let offsets = cuda.upload(&sparse.offsets[first..=first + count], 1)?;
        let entries = cuda.table::<u64>((ends[count - 1] - sparse.offsets[first]) as usize, 1)?;
        let (from, to) = (offsets.address(), entries.address());
        cuda.launch(
            "scatter_edges",
            Launch::warps(rows),
            &[
                &ids.address(),
                &probabilities.address(),
                &(rows as u64),
                &k,
                &arrivals.address(),
                &(first as u32),
                &(count as u32),
                &from,
                &to,
            ],
        )?;

        let hubs: Vec<u32> = (0..count as u32).filter(|&row| counts[first + row as usize] > MOST_FOR_A_WARP).collect();
        let hubs = cuda.upload(&hubs, 1)?;
        cuda.launch("sort_arrivals", Launch::blocks(count, WARP), &[&from, &k, &0u64, &MOST_FOR_A_WARP, &to])?;
        cuda.launch(
            "sort_arrivals",
            Launch::blocks(hubs.rows, 1024),
            &[&from, &k, &hubs.address(), &MOST_FOR_A_WARP, &to],
        )?;

        cuda.read(&entries, 1, |entries, _| {
            let out = (host::take(&mut columns, entries.len()), host::take(&mut values, entries.len()));
            (entries, out.0, out.1).into_par_iter().with_min_len(1 << 14).for_each(|(entry, column, value)| {
                (*column, *value) = ((entry >> 32) as u32, f32::from_bits(*entry as u32));
            });
        })?;
        first += count;
    }
    Ok(sparse)
}
