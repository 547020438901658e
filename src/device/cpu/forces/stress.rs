//! The stress of metric MDS between the clusters, and each point's share of its gradient.

use fearless_simd::{Level, dispatch, f32x8, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::view::POINTS_PER_TASK;
use crate::device::{
    CenterWeight, CenterWeights, DeviceMatrix, LANES, Points, StressGradients,
    cpu::{Cpu, simd::decay},
};

pub fn stress(level: Level, distances: &DeviceMatrix<Cpu>, clusters: &[f32]) -> Vec<[f32; 4]> {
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

pub fn share_stress<const W: usize>(
    level: Level,
    center_weights: &CenterWeights<Cpu>,
    gradients: &StressGradients,
    points: &mut Points<Cpu>,
) {
    let stress_gradients = points.stress_gradient.vectors_mut::<W>().par_chunks_mut(POINTS_PER_TASK);
    let positions = points.positions.vectors().par_chunks(POINTS_PER_TASK);
    let tasks = (center_weights.values.par_chunks(POINTS_PER_TASK * center_weights.width), positions, stress_gradients)
        .into_par_iter();
    tasks.for_each(
        |(center_weights, positions, stress_gradients)| dispatch!(level, simd => share_stress_run(simd, center_weights, gradients, positions, stress_gradients)),
    );
}

#[simd]
fn share_stress_run<S: Simd, const W: usize>(
    _: S,
    center_weights: &[CenterWeight],
    gradients: &StressGradients,
    positions: &[[f32; W]],
    stress_gradients: &mut [[f32; W]],
) {
    let width = center_weights.len() / positions.len();
    let mut strengths = Vec::with_capacity(center_weights.len());
    for (center_weights, position) in center_weights.chunks_exact(width).zip(positions) {
        let square = |mean: &[f32; 4]| (0..W).map(|axis| (position[axis] - mean[axis]).powi(2)).sum::<f32>();
        strengths.extend(
            center_weights.iter().map(|center_weight| square(&gradients.clusters[center_weight.center as usize].mean)),
        );
    }
    for (strength, center_weight) in strengths.iter_mut().zip(center_weights) {
        *strength = center_weight.weight * decay((gradients.falloff * *strength).min(40.0));
    }
    for ((center_weights, strengths), stress_gradient) in
        center_weights.chunks_exact(width).zip(strengths.chunks_exact(width)).zip(stress_gradients)
    {
        *stress_gradient = center_weights.iter().zip(strengths).fold([0.0; W], |sum, (center_weight, strength)| {
            let gradient = &gradients.clusters[center_weight.center as usize].gradient;
            std::array::from_fn(|axis| sum[axis] + strength * gradient[axis])
        });
    }
}
