//! Joins each directed edge with its reverse: count the one-way edges into each row, scatter them, sort them.

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::simd::prefetch;
use crate::{
    device::{Sparse, groups::shared, host, zeroed},
    matrix::Matrix,
};

const ROWS_PER_TASK: usize = 1024;

pub fn symmetrize(neighbors: &Matrix<u32>, probabilities: &[f32]) -> Sparse {
    let (rows, k) = (neighbors.rows(), neighbors.width());

    // For each edge, where its reverse stands in the target's row; k if it has none.
    let mut reverses: Vec<u16> = zeroed(rows * k);
    let mut arrivals = zeroed(rows);
    let counters = shared(&mut arrivals);
    reverses.par_chunks_mut(k).enumerate().for_each(|(row, reverses)| {
        for &target in neighbors.row((row + 1) % rows) {
            neighbors.row(target as usize).iter().step_by(16).take(3).for_each(prefetch);
        }
        for (reverse, &target) in reverses.iter_mut().zip(neighbors.row(row)) {
            *reverse = position(neighbors.row(target as usize), row as u32);
        }
        for (_, &target) in reverses.iter().zip(neighbors.row(row)).filter(|(at, _)| **at as usize == k) {
            counters[target as usize].fetch_add(1, Relaxed);
        }
    });

    let mut sparse = Sparse::with_arrivals(k, &arrivals);
    let Sparse { offsets, columns, values } = &mut sparse;
    let (cursors, column_slots, value_slots) =
        (shared(&mut arrivals), shared(columns), shared(bytemuck::cast_slice_mut(values)));
    let put = |at: usize, column: u32, value: f32| {
        column_slots[at].store(column, Relaxed);
        value_slots[at].store((value / 2.0).to_bits(), Relaxed);
    };
    (0..rows).into_par_iter().for_each_init(Vec::new, |places, row| {
        // An atomic update waits for every store before it, so a row's updates all go ahead of its scattered stores.
        let edges = || neighbors.row(row).iter().zip(&reverses[row * k..]).zip(&probabilities[row * k..]);
        places.clear();
        for ((&target, _), &forward) in edges().filter(|((_, at), _)| **at as usize == k) {
            let left = cursors[target as usize].fetch_sub(1, Relaxed);
            places.push((offsets[target as usize + 1] as usize - left as usize, forward));
        }
        places.iter().for_each(|&(at, forward)| put(at, row as u32, forward));
        for (at, ((&target, &reverse), &forward)) in (offsets[row] as usize..).zip(edges()) {
            let back = probabilities[target as usize * k..][..k].get(reverse as usize);
            put(at, target, forward + back.unwrap_or(&0.0));
        }
    });
    sort_arrivals(&mut sparse, k);
    sparse
}

/// Where `id` stands in `row`, or the row's length. It has no early exit, so that it vectorises.
fn position(row: &[u32], id: u32) -> u16 {
    let from_end: u32 = (1..).zip(row.iter().rev()).map(|(at, &other)| if other == id { at } else { 0 }).sum();
    (row.len() as u32).saturating_sub(from_end) as u16
}

/// The scatter leaves each row's arrivals in the order that threads reached them.
fn sort_arrivals(Sparse { offsets, columns, values }: &mut Sparse, k: usize) {
    let (mut columns, mut values) = (columns.as_mut_slice(), values.as_mut_slice());
    let tasks = (0..offsets.len() - 1).step_by(ROWS_PER_TASK).map(|first| {
        let offsets = &offsets[first..offsets.len().min(first + ROWS_PER_TASK + 1)];
        let len = (offsets[offsets.len() - 1] - offsets[0]) as usize;
        (offsets, host::take(&mut columns, len), host::take(&mut values, len))
    });
    tasks.collect::<Vec<_>>().into_par_iter().for_each_init(Vec::new, |keys, (offsets, columns, values)| {
        for ends in offsets.windows(2) {
            let arrivals = (ends[0] - offsets[0]) as usize + k..(ends[1] - offsets[0]) as usize;
            keys.clear();
            keys.extend(arrivals.clone().map(|at| u64::from(columns[at]) << 32 | u64::from(values[at].to_bits())));
            keys.sort_unstable();
            for (at, &key) in arrivals.zip(&*keys) {
                (columns[at], values[at]) = ((key >> 32) as u32, f32::from_bits(key as u32));
            }
        }
    });
}
