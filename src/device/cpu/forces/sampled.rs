//! The repulsion from a sample for each point, which is read in one piece from a reordered copy of the positions.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{PointsView, sum::RepulsionSum, view::POINTS_PER_TASK};
use crate::device::{
    DeviceMatrix, NegativeSample,
    cpu::{
        Cpu,
        simd::{axes, prefetch},
    },
};

const LANES: usize = 16;
/// A sample is prefetched this many points ahead.
const POINTS_AHEAD: usize = 2;
/// This many of its cache lines are prefetched, and the processor finds the rest.
const LINES_AHEAD: usize = 8;

/// Each axis has the coordinates in the order of the samples, which go on into a second round as far as any reaches.
pub type Pool = [Vec<f32>; 3];

/// Sets each point's repulsion, and returns Z.
pub fn repel<const W: usize>(
    level: Level,
    sample: NegativeSample,
    view: PointsView,
    repulsions: &mut DeviceMatrix<Cpu>,
    pool: &mut Pool,
) -> f64 {
    let positions = view.positions.vectors::<W>();
    for (axis, pool) in pool[..axes(W)].iter_mut().enumerate().filter(|_| sample.size > 0) {
        let places = (0..positions.len() + sample.size as usize + LANES).into_par_iter().with_min_len(POINTS_PER_TASK);
        places.map(|at| positions[sample.point_at(at)][axis]).collect_into_vec(pool);
    }
    let (pool, tasks) = (&*pool, repulsions.vectors_mut::<W>().par_chunks_mut(POINTS_PER_TASK).enumerate());
    let sums = tasks.map(
        |(task, repulsions)| dispatch!(level, simd => repel_run(simd, sample, view, pool, task * POINTS_PER_TASK, repulsions)),
    );
    sums.collect::<Vec<f64>>().iter().sum()
}

#[simd]
fn repel_run<S: Simd, const W: usize>(
    simd: S,
    sample: NegativeSample,
    view: PointsView,
    pool: &Pool,
    first: usize,
    repulsions: &mut [[f32; W]],
) -> f64 {
    let (size, zero, mut normalizer) = (sample.size as usize, f32x16::splat(simd, 0.0), 0.0);
    let lanes = f32x16::from_fn(simd, |lane| lane as f32);
    for ((point, &position), out) in (first..).zip(&view.positions.vectors()[first..]).zip(repulsions) {
        let (start, coming) = (sample.start(point), sample.start(point + POINTS_AHEAD));
        for at in (coming..coming + size).step_by(LANES).take(LINES_AHEAD) {
            pool[..axes(W)].iter().for_each(|pool| prefetch(&pool[at]));
        }
        let mut repulsion = RepulsionSum::new(simd, position, view.dof);
        for at in (0..size).step_by(LANES) {
            // What lies at the point's very place is taken for the point itself.
            let counted =
                |square: f32x16<S>| (square.simd_gt(0.0) & lanes.simd_lt((size - at) as f32)).select(zero + 1.0, zero);
            repulsion.add(|axis| f32x16::from_slice(simd, &pool[axis][start + at..][..LANES]), counted);
        }
        let total;
        (*out, total) = repulsion.finish(sample.weight());
        normalizer += total;
    }
    normalizer
}
