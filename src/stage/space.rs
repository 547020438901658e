//! Brings input rows near the origin and to about unit size, in f64, before they are narrowed to f32.
//!
//! The offset is a median and the scale a power of two. So offsets, units and a wild row change nothing,
//! and equal distances in whole-numbered data stay exactly equal.

use rayon::prelude::*;

use super::random::{Purpose, Random};
use crate::{
    artifact::Space,
    device::{Device, LANES, Table},
    error::{Result, invalid},
    input::Vectors,
    matrix::Matrix,
    settings::{Metric, SpaceSettings},
};

/// How many rows the medians are taken over.
const SAMPLE: usize = 256;
/// Values are cut off at this many times the scale, so that sums of squares stay finite.
const FARTHEST: f64 = 1e12;
/// Distances are stored as f32 in the input's units, which bounds those.
const SCALES: std::ops::Range<f64> = 1e-30..1e30;

/// An input, seen in a [`Space`].
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub vectors: &'a Vectors,
    pub space: &'a Space,
}

impl Space {
    pub(super) fn fit(vectors: &Vectors, settings: &SpaceSettings) -> Result<Self> {
        let (shape, metric) = (vectors.shape(), settings.metric);
        refuse_directionless_rows(vectors, metric)?;
        let read = |row: usize| {
            let mut values = vec![0.0; shape.dimension];
            prepare(vectors, metric, row, &mut values);
            values
        };
        let sample = Random::new(0, Purpose::Space).sample(SAMPLE, shape.rows);
        let sample: Vec<_> = sample.into_par_iter().map(|row| read(row as usize)).collect();
        let column = |column: usize| median(sample.iter().map(|row| row[column]).collect()).unwrap_or_default();
        let offset: Vec<f64> = (0..shape.dimension).into_par_iter().with_min_len(32).map(column).collect();

        let reach = |row: &[f64]| {
            let reach =
                row.iter().zip(&offset).fold(0.0, |reach, (value, offset)| f64::max(reach, (value - offset).abs()));
            (reach > 0.0).then_some(reach)
        };
        let reach = median(sample.iter().filter_map(|row| reach(row)).collect())
            .or_else(|| (0..shape.rows).into_par_iter().find_map_first(|row| reach(&read(row))))
            .ok_or_else(|| invalid!("all {} rows are identical, so there is nothing to map", shape.rows))?;
        if !SCALES.contains(&reach) {
            return Err(invalid!(
                "the rows differ by about {reach:.0e}, and distances are kept as 32-bit floats: multiply the input by {:.0e}",
                reach.recip()
            ));
        }
        Ok(Self { metric, offset, scale: reach.log2().round().exp2() })
    }

    /// Turns a squared distance in this space into a distance in the input's units.
    pub(super) fn distance(&self, square: f32) -> f32 {
        let scale = self.scale as f32;
        match self.metric {
            Metric::Euclidean => (square.sqrt() * scale).min(f32::MAX),
            Metric::Cosine => square * scale * scale / 2.0,
        }
    }
}

impl Source<'_> {
    pub fn rows(&self) -> usize {
        self.vectors.shape().rows
    }

    /// The width of a loaded table.
    pub fn width(&self) -> usize {
        self.space.offset.len().next_multiple_of(LANES)
    }

    /// Writes the rows `row(first)`, `row(first + 1)` and so on into `out`, each padded to the width.
    pub fn fill(&self, row: impl Fn(usize) -> usize, first: usize, out: &mut [f32]) {
        let (mut values, factor) = (vec![0.0; self.space.offset.len()], self.space.scale.recip());
        for (index, out) in (first..).zip(out.chunks_exact_mut(self.width())) {
            prepare(self.vectors, self.space.metric, row(index), &mut values);
            for ((out, value), offset) in out.iter_mut().zip(&values).zip(&self.space.offset) {
                *out = (((value - offset) * factor) as f32).clamp(-FARTHEST as f32, FARTHEST as f32);
            }
            out[values.len()..].fill(0.0);
        }
    }

    /// A table of the rows `row(0)` to `row(count - 1)`.
    pub fn load<D: Device>(&self, device: &D, count: usize, row: impl Fn(usize) -> usize + Sync) -> Result<Table<D>> {
        device.build(count, self.width(), |first, out| self.fill(&row, first, out))
    }
}

/// A table of vectors that are in a space already, padded for searching.
pub fn load_padded<D: Device>(device: &D, vectors: &Matrix<f32>) -> Result<Table<D>> {
    let width = vectors.width().next_multiple_of(LANES);
    device.build(vectors.rows(), width, |first, out: &mut [f32]| {
        for (row, out) in (first..).zip(out.chunks_exact_mut(width)) {
            out[..vectors.width()].copy_from_slice(vectors.row(row));
            out[vectors.width()..].fill(0.0);
        }
    })
}

/// The first `width` columns of rows that are `padded` wide.
pub fn unpadded(values: Vec<f32>, padded: usize, width: usize) -> Matrix<f32> {
    if padded == width {
        return Matrix::new(values, width);
    }
    Matrix::new(values.chunks_exact(padded).flat_map(|row| &row[..width]).copied().collect::<Vec<_>>(), width)
}

/// Reads a row such that the metric becomes Euclidean. False if the row has no direction and needs one.
fn prepare(vectors: &Vectors, metric: Metric, row: usize, values: &mut [f64]) -> bool {
    vectors.read(row, values);
    metric == Metric::Euclidean || normalize(values)
}

fn normalize(values: &mut [f64]) -> bool {
    let square = dot(values, values);
    if square.is_normal() {
        let factor = square.sqrt().recip();
        values.iter_mut().for_each(|value| *value *= factor);
        return true;
    }
    // The squares have left the range of f64, or the row is zero.
    let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
    largest > 0.0 && {
        values.iter_mut().for_each(|value| *value /= largest);
        normalize(values)
    }
}

fn refuse_directionless_rows(vectors: &Vectors, metric: Metric) -> Result<()> {
    if metric == Metric::Euclidean {
        return Ok(());
    }
    let shape = vectors.shape();
    let lacks_direction = |values: &mut Vec<f64>, row| (!prepare(vectors, metric, row, values)).then_some(row);
    let rows: Vec<_> = (0..shape.rows)
        .into_par_iter()
        .map_init(|| vec![0.0; shape.dimension], lacks_direction)
        .flatten_iter()
        .collect();
    match rows.first() {
        None => Ok(()),
        Some(first) => Err(invalid!(
            "row {first} is all zeros ({} such in all), so it has no cosine with any other: \
             remove those rows, or set input.metric to \"euclidean\"",
            rows.len()
        )),
    }
}

/// Sums in eight lanes, so that it vectorises.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a_runs.iter().zip(b_runs) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

pub fn median(values: Vec<f64>) -> Option<f64> {
    quantile(values, 0.5)
}

/// The value that `share` of the others lie below.
pub fn quantile(mut values: Vec<f64>, share: f64) -> Option<f64> {
    let rank = (values.len().checked_sub(1)? as f64 * share) as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
