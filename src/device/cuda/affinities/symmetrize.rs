//! Joins each directed edge with its reverse. The result leaves the GPU a range of rows at a time.

use crate::{
    device::{
        Csr, DeviceMatrix,
        cuda::{
            Cuda,
            arguments::{COUNT_REVERSE_EDGES, SCATTER_EDGES, SORT_REVERSE_EDGES, SymmetrizeArguments},
            kernel::{Launch, WARP},
        },
        host,
        memory::DeviceMemory,
    },
    error::Result,
};

/// The most reverse edges that one warp sorts. A row with more gets a whole block.
const MOST_FOR_A_WARP: u32 = 1024;

pub fn symmetrize(cuda: &Cuda, neighbors: &DeviceMatrix<Cuda, u32>, probabilities: &DeviceMatrix<Cuda>) -> Result<Csr> {
    let (rows, k) = (neighbors.rows, neighbors.width);
    let reverse_edges = cuda.filled(rows, 1, 0)?;
    let whole = SymmetrizeArguments {
        neighbors: neighbors.input(),
        probabilities: probabilities.input(),
        reverse_edges: reverse_edges.output(),
        rows: rows as u64,
        k: k as u32,
        most: MOST_FOR_A_WARP,
        ..SymmetrizeArguments::default()
    };
    cuda.launch(&COUNT_REVERSE_EDGES, Launch::warps(rows), whole)?;
    let counts = cuda.download(&reverse_edges)?;
    let mut csr = Csr::with_reverse_edges(k, &counts);

    let (mut columns, mut values) = (csr.columns.as_mut_slice(), csr.values.as_mut_slice());
    for range in cuda.row_ranges(&csr.offsets) {
        let (first, count) = (range.start, range.len());
        let offsets = cuda.upload(&csr.offsets[first..=range.end], 1)?;
        let entries = cuda.matrix((csr.offsets[range.end] - csr.offsets[first]) as usize, 1)?;
        let part = SymmetrizeArguments {
            offsets: offsets.input(),
            entries: entries.output(),
            first_row: first as u32,
            count: count as u32,
            ..whole
        };
        cuda.launch(&SCATTER_EDGES, Launch::warps(rows), part)?;

        let hubs: Vec<u32> = (0..count as u32).filter(|&row| counts[first + row as usize] > MOST_FOR_A_WARP).collect();
        let hubs = cuda.upload(&hubs, 1)?;
        cuda.launch(&SORT_REVERSE_EDGES, Launch::blocks(count, WARP), part)?;
        cuda.launch(
            &SORT_REVERSE_EDGES,
            Launch::blocks(hubs.rows, 1024),
            SymmetrizeArguments { hubs: hubs.input(), ..part },
        )?;

        let mut rest_of_columns = host::touched(host::take(&mut columns, entries.rows));
        let mut rest_of_values = host::touched(host::take(&mut values, entries.rows));
        let split = |len| (host::take(&mut rest_of_columns, len), host::take(&mut rest_of_values, len));
        cuda.read(&entries, 1, split, |entries, _, (columns, values)| {
            for ((entry, column), value) in entries.iter().zip(columns).zip(values) {
                (*column, *value) = ((entry >> 32) as u32, f32::from_bits(*entry as u32));
            }
        })?;
    }
    Ok(csr)
}
