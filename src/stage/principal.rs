//! The leading principal components of a few thousand rows, by subspace iteration.

use rayon::prelude::*;

use super::{
    random::{Purpose, Random},
    space::{dot, quantile},
};
use crate::matrix::Matrix;

/// Components whose variances are too close to part in this many rounds serve equally well mixed.
const ROUNDS: usize = 24;
/// Sums are made run by run, so that their order is fixed.
const RUN: usize = 64;

/// Each row's first `count` principal components, scaled so that the first has variance 1, and padded to `width`.
pub fn components(vectors: &Matrix<f32>, count: usize, width: usize) -> Vec<f32> {
    let (rows, dimension) = (centered(vectors), vectors.width());
    let random = Random::new(0, Purpose::Principal);
    let mut axes: Vec<f64> = (0..count * dimension).map(|index| random.normal(index).into()).collect();
    for _ in 0..ROUNDS {
        let parts: Vec<_> =
            rows.par_chunks(RUN * dimension).map(|rows| covariance_times(rows, dimension, &axes)).collect();
        axes.fill(0.0);
        parts.iter().for_each(|part| add(&mut axes, 1.0, part));
        orthonormalize(&mut axes, dimension);
    }

    let score = |row: &[f64], axis: usize| axes.chunks(dimension).nth(axis).map_or(0.0, |axis| dot(row, axis));
    let variance = rows.chunks(dimension).map(|row| score(row, 0).powi(2)).sum::<f64>() / vectors.rows() as f64;
    let deviation = variance.sqrt().max(f64::MIN_POSITIVE);
    rows.chunks(dimension).flat_map(|row| (0..width).map(move |axis| (score(row, axis) / deviation) as f32)).collect()
}

/// The rows less their mean, after pulling in any so remote that it would be a component by itself.
fn centered(vectors: &Matrix<f32>) -> Vec<f64> {
    let mut rows: Vec<f64> = vectors.values().iter().map(|&value| value.into()).collect();
    let lengths: Vec<f64> = rows.chunks(vectors.width()).map(|row| dot(row, row).sqrt()).collect();
    let longest = 3.0 * quantile(lengths.iter().copied().filter(|&length| length > 0.0).collect(), 0.9).unwrap_or(1.0);
    let mut mean = vec![0.0; vectors.width()];
    for (row, length) in rows.chunks_mut(vectors.width()).zip(lengths) {
        row.iter_mut().for_each(|value| *value *= longest / length.max(longest));
        add(&mut mean, 1.0 / vectors.rows() as f64, row);
    }
    rows.chunks_mut(vectors.width()).for_each(|row| add(row, -1.0, &mean));
    rows
}

/// Σ row (row · axis), for each axis.
fn covariance_times(rows: &[f64], dimension: usize, axes: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; axes.len()];
    for row in rows.chunks(dimension) {
        sums.chunks_mut(dimension).zip(axes.chunks(dimension)).for_each(|(sum, axis)| add(sum, dot(row, axis), row));
    }
    sums
}

/// Gram–Schmidt. An axis beyond the data's rank becomes zero.
fn orthonormalize(axes: &mut [f64], dimension: usize) {
    for start in (0..axes.len()).step_by(dimension) {
        let (earlier, axis) = axes[..start + dimension].split_at_mut(start);
        let before = dot(axis, axis).sqrt();
        earlier.chunks(dimension).for_each(|other| add(axis, -dot(axis, other), other));
        let length = dot(axis, axis).sqrt();
        let factor = if length > 1e-9 * before { length.recip() } else { 0.0 };
        axis.iter_mut().for_each(|value| *value *= factor);
    }
}

fn add(sum: &mut [f64], factor: f64, values: &[f64]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}
