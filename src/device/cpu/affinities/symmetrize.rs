//! Joins each directed edge with its reverse: count the one-way edges into each row, scatter them, sort them.

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use crate::device::{
    Csr, DeviceMatrix,
    cpu::{Cpu, simd::prefetch},
    groups::shared,
    host, zeroed,
};

/// How many edges ahead memory is asked for.
const AHEAD: usize = 32;
const ROWS_PER_TASK: usize = 1024;

pub fn symmetrize(neighbors: &DeviceMatrix<Cpu, u32>, probabilities: &[f32]) -> Csr {
    let (rows, k) = (neighbors.rows, neighbors.width);

    // This says where each edge's reverse stands in the target's row of the result: among its neighbours, or after
    // them.
    let mut reverses: Vec<u32> = zeroed(rows * k);
    let mut reverse_edges = zeroed(rows);
    let counters = shared(&mut reverse_edges);
    reverses.par_chunks_mut(k).enumerate().for_each(|(row, reverses)| {
        let edges = neighbors.row(row).iter().zip(neighbors.row((row + 1) % rows));
        for (reverse, (&target, &coming)) in reverses.iter_mut().zip(edges) {
            let ahead = neighbors.row(coming as usize);
            [&ahead[0], &ahead[k / 2], &ahead[k - 1]].into_iter().for_each(prefetch);
            prefetch(&counters[coming as usize]);
            *reverse = position(neighbors.row(target as usize), row as u32);
        }
        for (reverse, &target) in reverses.iter_mut().zip(neighbors.row(row)).filter(|(at, _)| **at as usize == k) {
            *reverse += counters[target as usize].fetch_add(1, Relaxed);
        }
    });

    let mut sparse = Csr::with_reverse_edges(k, &reverse_edges);
    let Csr { offsets, columns, values } = &mut sparse;
    let (columns, values) = (shared(host::touched(columns)), shared(bytemuck::cast_slice_mut(host::touched(values))));
    let put = |at: usize, column: u32, value: f32| {
        columns[at].store(column, Relaxed);
        values[at].store((value / 2.0).to_bits(), Relaxed);
    };
    let edge = |edge: usize| (neighbors.values[edge] as usize, reverses[edge] as usize);
    // Each edge meets two places that are in no cache, the second found through the first. Both are asked for early.
    let look_ahead = |at: usize| {
        prefetch(&offsets[edge(at + 2 * AHEAD).0]);
        match edge(at + AHEAD) {
            (target, reverse) if reverse < k => prefetch(&probabilities[target * k + reverse]),
            (target, reverse) => {
                [columns, values].iter().for_each(|table| prefetch(&table[offsets[target] as usize + reverse]))
            }
        }
    };
    (0..rows).into_par_iter().for_each(|row| {
        for (at, place) in (row * k..(row + 1) * k).zip(offsets[row] as usize..) {
            if at + 2 * AHEAD < reverses.len() {
                look_ahead(at);
            }
            let ((target, reverse), forward) = (edge(at), probabilities[at]);
            if reverse < k {
                put(place, target as u32, forward + probabilities[target * k + reverse]);
            } else {
                put(place, target as u32, forward);
                put(offsets[target] as usize + reverse, row as u32, forward);
            }
        }
    });
    sort_reverse_edges(&mut sparse, k);
    sparse
}

/// Returns where `id` stands in `row`, or the row's length. It has no early exit, so that it vectorises.
fn position(row: &[u32], id: u32) -> u32 {
    let len = row.len() as u32;
    len - row
        .iter()
        .zip((1..len + 1).rev())
        .fold(0, |found, (&other, from_end)| found | if other == id { from_end } else { 0 })
        .min(len)
}

/// Sorts each row's reverse edges by id, since the scatter leaves them in the order that threads reached them.
fn sort_reverse_edges(Csr { offsets, columns, values }: &mut Csr, k: usize) {
    let (mut columns, mut values) = (columns.as_mut_slice(), values.as_mut_slice());
    let tasks = (0..offsets.len() - 1).step_by(ROWS_PER_TASK).map(|first| {
        let offsets = &offsets[first..offsets.len().min(first + ROWS_PER_TASK + 1)];
        let len = (offsets[offsets.len() - 1] - offsets[0]) as usize;
        (offsets, host::take(&mut columns, len), host::take(&mut values, len))
    });
    tasks.collect::<Vec<_>>().into_par_iter().for_each_init(Vec::new, |keys, (offsets, columns, values)| {
        for ends in offsets.windows(2) {
            let reverse_edges = (ends[0] - offsets[0]) as usize + k..(ends[1] - offsets[0]) as usize;
            keys.clear();
            keys.extend(reverse_edges.clone().map(|at| u64::from(columns[at]) << 32 | u64::from(values[at].to_bits())));
            keys.sort_unstable();
            for (at, &key) in reverse_edges.zip(&*keys) {
                (columns[at], values[at]) = ((key >> 32) as u32, f32::from_bits(key as u32));
            }
        }
    });
}
