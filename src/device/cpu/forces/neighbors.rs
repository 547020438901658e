//! The extra repulsion between neighbours, a packet of edges at a time.

use fearless_simd::{Level, dispatch, f32x8, prelude::*, u32x8};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{PointsView, sum::RepulsionSum, view::POINTS_PER_TASK};
use crate::device::{
    DeviceMatrix, Edges,
    cpu::{Cpu, simd::gather},
};

/// Adds to each point's repulsion, each neighbour counting `weight` times, and returns what that adds to Z.
pub fn repel<const W: usize>(
    level: Level,
    edges: &Edges<Cpu>,
    weight: f32,
    view: PointsView,
    repulsions: &mut DeviceMatrix<Cpu>,
) -> f64 {
    edges.check(view.positions);
    let tasks = repulsions.vectors_mut::<W>().par_chunks_mut(POINTS_PER_TASK).enumerate();
    let sums = tasks.map(
        |(task, repulsions)| dispatch!(level, simd => repel_run(simd, edges, weight, view, task * POINTS_PER_TASK, repulsions)),
    );
    sums.collect::<Vec<f64>>().iter().sum()
}

#[simd]
fn repel_run<S: Simd, const W: usize>(
    simd: S,
    edges: &Edges<Cpu>,
    weight: f32,
    view: PointsView,
    first: usize,
    repulsions: &mut [[f32; W]],
) -> f64 {
    let (positions, zero, mut normalizer) = (view.positions.vectors::<W>(), f32x8::splat(simd, 0.0), 0.0);
    for ((point, ends), out) in (first as u32..).zip(edges.offsets.values[first..].windows(2)).zip(repulsions) {
        let mut repulsion = RepulsionSum::new(simd, positions[point as usize], view.dof);
        for packet in edges.packets(ends) {
            // SAFETY: `Edges::check` has passed.
            let others = unsafe { gather(simd, positions, &packet.targets) };
            // A packet is padded with the point itself.
            let is_padding = u32x8::load_array_ref(simd, &packet.targets).simd_eq(point);
            repulsion.add(|axis| others[axis], |_| is_padding.select(zero, zero + 1.0));
        }
        let (more, total) = repulsion.finish(weight);
        out.iter_mut().zip(more).for_each(|(out, more)| *out += more);
        normalizer += total;
    }
    normalizer
}
