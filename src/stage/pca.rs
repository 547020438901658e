//! PCA: the leading principal components of a few thousand rows, by subspace iteration.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

use super::linear::{add, dot};
use crate::{
    matrix::Matrix,
    quantile::quantile,
    random::{Purpose, Random},
};

/// Components whose variances are too close to part in this many rounds serve equally well mixed.
const ROUNDS: usize = 24;
/// Sums are made in this many parts, so that their order is fixed.
const PARTS: usize = 16;

/// Returns each row's first `count` principal components, scaled so that the first has variance 1, and padded to
/// `width`.
pub fn components(vectors: &Matrix<f32>, count: usize, width: usize) -> Vec<f32> {
    let (mut rows, dimension) = (Vec::from_iter(vectors.values().iter().map(|&value| value.into())), vectors.width());
    center(&mut rows, dimension);
    // From within the pool, each short round is spared two thread wake-ups.
    let mut axes = rayon::scope(|_| axes(&rows, dimension, count, ROUNDS));
    // An axis's sign is arbitrary. Pointing it at the rows' longer tail keeps the seed from mirroring the map.
    for axis in axes.chunks_mut(dimension) {
        if rows.chunks(dimension).map(|row| dot(row, axis).powi(3)).sum::<f64>() < 0.0 {
            axis.iter_mut().for_each(|value| *value = -*value);
        }
    }
    let score = |row: &[f64], axis: usize| axes.chunks(dimension).nth(axis).map_or(0.0, |axis| dot(row, axis));
    let variance = rows.chunks(dimension).map(|row| score(row, 0).powi(2)).sum::<f64>() / vectors.rows() as f64;
    let deviation = variance.sqrt().max(f64::MIN_POSITIVE);
    rows.chunks(dimension).flat_map(|row| (0..width).map(move |axis| (score(row, axis) / deviation) as f32)).collect()
}

/// Does as [`axes`] does, where it matters that the last axis is parted from the next. A few rounds find a wider span
/// that holds them all, and many more are cheap within that (Rayleigh–Ritz).
pub fn accurate_axes(rows: &[f64], dimension: usize, count: usize) -> Vec<f64> {
    let wider = (count + count / 2 + 8).min(dimension);
    let span = axes(rows, dimension, wider, 8);
    let covariance = covariance_times(rows, dimension, &span).dot(&matrix(&span, dimension).t());
    let rounds = (2_000_000_000 / wider.pow(3)).clamp(8, 400);
    let turns = iterate(count, wider, rounds, |turns| matrix(turns, wider).dot(&covariance));
    matrix(&turns, wider).dot(&matrix(&span, dimension)).into_iter().collect()
}

/// Returns the first `count` principal axes of centered rows, one after another.
fn axes(rows: &[f64], dimension: usize, count: usize, rounds: usize) -> Vec<f64> {
    iterate(count, dimension, rounds, |axes| covariance_times(rows, dimension, axes))
}

/// Returns the leading eigenvectors of the symmetric matrix that `times` multiplies by.
fn iterate(count: usize, dimension: usize, rounds: usize, times: impl Fn(&[f64]) -> Array2<f64>) -> Vec<f64> {
    let random = Random::new(0, Purpose::Principal);
    let mut axes: Vec<f64> = (0..count * dimension).map(|index| random.normal(index).into()).collect();
    for _ in 0..rounds {
        axes = times(&axes).into_iter().collect();
        orthonormalize(&mut axes, dimension);
    }
    axes
}

/// Subtracts the rows' mean and returns it, after pulling in any row so far from the origin that it would be a
/// component by itself.
pub fn center(rows: &mut [f64], dimension: usize) -> Vec<f64> {
    let lengths: Vec<f64> = rows.par_chunks(dimension).map(|row| dot(row, row).sqrt()).collect();
    let longest = 3.0 * quantile(lengths.iter().copied().filter(|&length| length > 0.0), 0.9).unwrap_or(1.0);
    let mut mean = vec![0.0; dimension];
    for (row, length) in rows.chunks_mut(dimension).zip(&lengths) {
        row.iter_mut().for_each(|value| *value *= longest / length.max(longest));
        add(&mut mean, 1.0 / lengths.len() as f64, row);
    }
    rows.par_chunks_mut(dimension).for_each(|row| add(row, -1.0, &mean));
    mean
}

/// Returns Σ row (row · axis), for each axis.
fn covariance_times(rows: &[f64], dimension: usize, axes: &[f64]) -> Array2<f64> {
    let parts = rows.par_chunks((rows.len() / dimension).div_ceil(PARTS) * dimension);
    let parts: Vec<_> = parts.map(|rows| part_of_covariance_times(rows, dimension, axes)).collect();
    parts.into_iter().reduce(|sum, part| sum + part).expect("there are rows")
}

fn part_of_covariance_times(rows: &[f64], dimension: usize, axes: &[f64]) -> Array2<f64> {
    // For a map's few axes, a general product would spend its time on packing the rows.
    if axes.len() <= 3 * dimension {
        let mut sums = vec![0.0; axes.len()];
        dispatch!(Level::new(), simd => add_projections(simd, rows, dimension, axes, &mut sums));
        return matrix(&sums, dimension).to_owned();
    }
    let rows = matrix(rows, dimension);
    matrix(axes, dimension).dot(&rows.t()).dot(&rows)
}

#[simd]
fn add_projections<S: Simd>(_: S, rows: &[f64], dimension: usize, axes: &[f64], sums: &mut [f64]) {
    for row in rows.chunks(dimension) {
        for (sum, axis) in sums.chunks_mut(dimension).zip(axes.chunks(dimension)) {
            add(sum, dot(row, axis), row);
        }
    }
}

fn matrix(values: &[f64], width: usize) -> ArrayView2<'_, f64> {
    ArrayView2::from_shape((values.len() / width, width), values).expect("whole rows")
}

/// Orthonormalises by Gram–Schmidt. An axis beyond the data's rank becomes zero.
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
