//! Joins each directed edge with its reverse. The result leaves the GPU a range of rows at a time.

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

pub fn symmetrize(cuda: &Cuda, neighbors: &Matrix<u32>, probabilities: &Table<Cuda>) -> Result<Sparse> {
    let (rows, k) = (neighbors.rows(), neighbors.width() as u32);
    let (ids, arrivals) = (cuda.upload(neighbors.values(), neighbors.width())?, cuda.filled::<u32>(rows, 1, 0)?);
    cuda.launch("count_arrivals", Launch::warps(rows), &[&ids.address(), &(rows as u64), &k, &arrivals.address()])?;
    let counts = cuda.download(&arrivals)?;
    let mut sparse = Sparse::with_arrivals(neighbors.width(), &counts);

    let (mut columns, mut values) = (sparse.columns.as_mut_slice(), sparse.values.as_mut_slice());
    for range in cuda.row_ranges(&sparse.offsets) {
        let (first, count) = (range.start, range.len());
        let offsets = cuda.upload(&sparse.offsets[first..=range.end], 1)?;
        let entries = cuda.table::<u64>((sparse.offsets[range.end] - sparse.offsets[first]) as usize, 1)?;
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

        let mut rest = (
            host::touched(host::take(&mut columns, entries.rows)),
            host::touched(host::take(&mut values, entries.rows)),
        );
        let split = |len| (host::take(&mut rest.0, len), host::take(&mut rest.1, len));
        cuda.read(&entries, 1, split, |entries, _, (columns, values)| {
            for ((entry, column), value) in entries.iter().zip(columns).zip(values) {
                (*column, *value) = ((entry >> 32) as u32, f32::from_bits(*entry as u32));
            }
        })?;
    }
    Ok(sparse)
}
