//! The two halves of the anchor carry: the clusters' stress, and each point's share of it.

use fearless_simd::{Level, dispatch, f32x8, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{Cpu, POINTS_PER_TASK, simd::decay};
use crate::device::{Carry, LANES, Points, Table, Tie, Ties};

pub fn stress(level: Level, distances: &Table<Cpu>, clusters: &[f32]) -> Vec<[f32; 4]> {
    let rows = distances.values.par_chunks(distances.width).enumerate().with_min_len(32);
    rows.map(|(cluster, distances)| dispatch!(level, simd => stress_on(simd, cluster, distances, clusters))).collect()
}

#[simd]
fn stress_on<S: Simd>(simd: S, cluster: usize, distances: &[f32], clusters: &[f32]) -> [f32; 4] {
    let (width, zero) = (distances.len(), f32x8::splat(simd, 0.0));
    let mut sums = [zero; 4];
    for at in (0..width).step_by(LANES) {
        let (mut offsets, mut square) = ([zero; 3], zero);
        for (axis, offset) in offsets.iter_mut().enumerate() {
            let means = &clusters[axis * width..];
            *offset = f32x8::splat(simd, means[cluster]) - f32x8::from_slice(simd, &means[at..at + LANES]);
            square = offset.mul_add(*offset, square);
        }
        let shares = f32x8::from_slice(simd, &clusters[3 * width + at..][..LANES]);
        let ratio = shares * f32x8::from_slice(simd, &distances[at..at + LANES]) / (square + 1e-12).sqrt();
        for (sum, factor) in sums.iter_mut().zip([offsets[0], offsets[1], offsets[2], square]) {
            *sum = ratio.mul_add(factor, *sum);
        }
    }
    [sums[0].reduce_sum(), sums[1].reduce_sum(), sums[2].reduce_sum(), sums[3].reduce_sum()]
}

pub fn drift<const W: usize>(level: Level, ties: &Ties<Cpu>, carry: &Carry, points: &mut Points<Cpu>) {
    let drifts = points.drift.vectors_mut::<W>().par_chunks_mut(POINTS_PER_TASK);
    let positions = points.positions.vectors().par_chunks(POINTS_PER_TASK);
    let tasks = (ties.values.par_chunks(POINTS_PER_TASK * ties.width), positions, drifts).into_par_iter();
    tasks.for_each(
        |(ties, positions, drifts)| dispatch!(level, simd => drift_run(simd, ties, carry, positions, drifts)),
    );
}

#[simd]
fn drift_run<S: Simd, const W: usize>(
    _: S,
    ties: &[Tie],
    carry: &Carry,
    positions: &[[f32; W]],
    drifts: &mut [[f32; W]],
) {
    let width = ties.len() / positions.len();
    let mut strengths = Vec::with_capacity(ties.len());
    for (ties, position) in ties.chunks_exact(width).zip(positions) {
        let square = |mean: &[f32; 4]| (0..W).map(|axis| (position[axis] - mean[axis]).powi(2)).sum::<f32>();
        strengths.extend(ties.iter().map(|tie| square(&carry.clusters[tie.center as usize].mean)));
    }
    for (strength, tie) in strengths.iter_mut().zip(ties) {
        *strength = tie.weight * decay((carry.falloff * *strength).min(40.0));
    }
    for ((ties, strengths), drift) in ties.chunks_exact(width).zip(strengths.chunks_exact(width)).zip(drifts) {
        *drift = ties.iter().zip(strengths).fold([0.0; W], |sum, (tie, strength)| {
            let gradient = &carry.clusters[tie.center as usize].gradient;
            std::array::from_fn(|axis| sum[axis] + strength * gradient[axis])
        });
    }
}
