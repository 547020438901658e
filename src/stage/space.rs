//! Brings input rows near the origin and to about unit size, in f64, before they are narrowed to f32.
//!
//! The offset is a median and the scale a power of two. So offsets, units and a wild row change nothing,
//! and equal distances in whole-numbered data stay exactly equal.
//!
//! Every metric becomes Euclidean. Cosine normalises the rows, and correlation centers each first. The inner
//! product (Bachrach et al., RecSys 2014) divides the rows that are searched by the longest one's length, and adds
//! a coordinate that makes each a unit vector. The rows that are searched for are normalised, and have 0 there.

use rayon::prelude::*;

use super::{
    prepare::read_rows,
    random::{Purpose, Random},
};
use crate::{
    artifact::{Preparation, Space},
    device::{Device, LANES, Table},
    error::{Result, invalid},
    input::Vectors,
    matrix::Matrix,
    settings::Metric,
};

/// How many rows the medians are taken over.
const SAMPLE: usize = 256;
/// Values are cut off at this many times the scale, so that sums of squares stay finite.
const FARTHEST: f64 = 1e12;
/// Distances are stored as f32 in the input's units, which bounds those.
const SCALES: std::ops::Range<f64> = 1e-30..1e30;
/// Beside a row that is this many times the usual length, f32 cannot tell the others' inner products apart.
const LONGEST_OVER_USUAL: f64 = 1e3;
/// How many rows one task of a pass over the input takes.
const RUN: usize = 1024;

/// An input, seen in a [`Space`].
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub vectors: &'a Vectors,
    pub space: &'a Space,
}

/// Only the inner product treats the two differently.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Query,
    Candidate,
}

impl Space {
    pub fn fit(vectors: &Vectors, metric: Metric, preparation: Option<&Preparation>) -> Result<Self> {
        let rows = vectors.shape().rows;
        let mut space = Self { metric, preparation: preparation.cloned(), longest: 0.0, offset: vec![], scale: 1.0 };
        space.refuse_directionless_rows(vectors)?;
        if metric == Metric::InnerProduct {
            space.longest = space.longest(vectors)?;
        }
        let read = |row: usize| {
            let mut all = Vec::new();
            read_rows(vectors, preparation, row..row + 1, |values| {
                let last = space.embed(values, Role::Candidate);
                all.extend(values.iter().copied().chain(last));
            });
            all
        };
        let sample = Random::new(0, Purpose::Space).sample(SAMPLE, rows);
        let sample: Vec<_> = sample.into_par_iter().map(|row| read(row as usize)).collect();
        let offset = medians(&sample.concat(), sample[0].len());

        let reach = |row: &[f64]| {
            let reach =
                row.iter().zip(&offset).fold(0.0, |reach, (value, offset)| f64::max(reach, (value - offset).abs()));
            (reach > 0.0).then_some(reach)
        };
        let reach = median(sample.iter().filter_map(|row| reach(row)).collect())
            .or_else(|| (0..rows).into_par_iter().find_map_first(|row| reach(&read(row))))
            .ok_or_else(|| invalid!("all {rows} rows are identical, so there is nothing to map"))?;
        if !SCALES.contains(&reach) {
            return Err(invalid!(
                "the rows differ by about {reach:.0e}, and distances are kept as 32-bit floats: multiply the input by {:.0e}",
                reach.recip()
            ));
        }
        Ok(Self { offset, scale: reach.log2().round().exp2(), ..space })
    }

    /// Turns a squared distance in this space into a distance in the input's units.
    pub(super) fn distance(&self, square: f32) -> f32 {
        let scale = self.scale as f32;
        match self.metric {
            Metric::Euclidean => (square.sqrt() * scale).min(f32::MAX),
            _ => square * scale * scale / 2.0,
        }
    }

    /// Whether a row is the same vector when it is searched for as when it is searched.
    pub(super) fn is_symmetric(&self) -> bool {
        self.metric != Metric::InnerProduct
    }

    /// Changes a prepared row such that the metric becomes Euclidean, and returns the coordinate to add, if any.
    #[inline]
    fn embed(&self, values: &mut [f64], role: Role) -> Option<f64> {
        match self.metric {
            Metric::Euclidean => {}
            Metric::Cosine => normalize(values),
            Metric::Correlation => {
                // Going by way of the first value leaves a constant row exactly zero.
                let first = values[0];
                let mean = values.iter().map(|value| value - first).sum::<f64>() / values.len() as f64;
                values.iter_mut().for_each(|value| *value = *value - first - mean);
                normalize(values);
            }
            Metric::InnerProduct if role == Role::Query => normalize(values),
            Metric::InnerProduct => {
                let factor = self.longest.recip();
                values.iter_mut().for_each(|value| *value *= factor);
                return Some((1.0 - dot(values, values)).max(0.0).sqrt());
            }
        }
        (!self.is_symmetric()).then_some(0.0)
    }

    /// What `measure` makes of each prepared row.
    fn survey<T: Send>(&self, vectors: &Vectors, measure: impl Fn(&mut [f64]) -> T + Sync) -> Vec<T> {
        let rows = vectors.shape().rows;
        let run = |first: usize| {
            let mut found = Vec::with_capacity(RUN);
            let run = first..rows.min(first + RUN);
            read_rows(vectors, self.preparation.as_ref(), run, |values| found.push(measure(values)));
            found
        };
        (0..rows).into_par_iter().step_by(RUN).flat_map_iter(run).collect()
    }

    pub(super) fn refuse_directionless_rows(&self, vectors: &Vectors) -> Result<()> {
        let (fault, lack) = match self.metric {
            Metric::Euclidean => return Ok(()),
            Metric::Cosine => ("all zeros", "has no cosine with any other"),
            Metric::Correlation => ("constant", "has no correlation with any other"),
            Metric::InnerProduct => ("all zeros", "has the same inner product with every other"),
        };
        let lacking = self.survey(vectors, |values| {
            let level = if self.metric == Metric::Correlation { values[0] } else { 0.0 };
            values.iter().all(|&value| value == level)
        });
        let Some(first) = lacking.iter().position(|&lacks| lacks) else { return Ok(()) };
        let (count, when) = (lacking.iter().filter(|&&lacks| lacks).count(), self.preparation.as_ref());
        Err(invalid!(
            "row {first} is {fault}{} ({count} such in all), so it {lack}: \
             remove those rows, or set input.metric to \"euclidean\"",
            when.map_or("", |_| " once prepared")
        ))
    }

    fn longest(&self, vectors: &Vectors) -> Result<f64> {
        let lengths = self.survey(vectors, |values| dot(values, values).sqrt());
        let (row, longest) = lengths.iter().copied().enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        match longest / median(lengths).unwrap_or_default() {
            ..=LONGEST_OVER_USUAL => Ok(longest),
            times => Err(invalid!(
                "row {row} is {times:.0e} times the usual length, so that its inner products drown all others: \
                 remove such rows, or set input.metric to \"cosine\""
            )),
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
        self.fill_as(Role::Candidate, row, first, out);
    }

    /// A table of the rows `row(0)` to `row(count - 1)`.
    pub fn load<D: Device>(&self, device: &D, count: usize, row: impl Fn(usize) -> usize + Sync) -> Result<Table<D>> {
        device.build(count, self.width(), |first, out| self.fill(&row, first, out))
    }

    /// As [`Self::load`], for rows that are to be searched for.
    pub fn load_queries<D: Device>(
        &self,
        device: &D,
        count: usize,
        row: impl Fn(usize) -> usize + Sync,
    ) -> Result<Table<D>> {
        device.build(count, self.width(), |first, out| self.fill_as(Role::Query, &row, first, out))
    }

    /// The d² from `row`, searched for, to each of `others`, from direct differences on the host.
    pub fn squares(&self, row: usize, others: &[u32], scratch: &mut Vec<f32>) -> Vec<f32> {
        others.iter().for_each(|&other| self.vectors.fetch(other as usize));
        scratch.resize((1 + others.len()) * self.width(), 0.0);
        let (own, rest) = scratch.split_at_mut(self.width());
        self.fill_as(Role::Query, |_| row, 0, own);
        self.fill(|index| others[index] as usize, 0, rest);
        rest.chunks(own.len()).map(|other| square(own, other)).collect()
    }

    fn fill_as(&self, role: Role, row: impl Fn(usize) -> usize, first: usize, out: &mut [f32]) {
        let Space { preparation, offset, scale, .. } = self.space;
        let (factor, mut outs) = (scale.recip(), out.chunks_exact_mut(self.width()));
        let narrow =
            |value: f64, offset: f64| (((value - offset) * factor) as f32).clamp(-FARTHEST as f32, FARTHEST as f32);
        read_rows(self.vectors, preparation.as_ref(), (first..first + outs.len()).map(row), |values| {
            let (last, out) = (self.space.embed(values, role), outs.next().expect("one for each row"));
            out.iter_mut().zip(&*values).zip(offset).for_each(|((out, &value), &offset)| *out = narrow(value, offset));
            out[values.len()..].fill(0.0);
            if let Some(last) = last {
                out[values.len()] = narrow(last, offset[values.len()]);
            }
        });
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

/// Leaves a row of zeros as it is.
fn normalize(values: &mut [f64]) {
    let square = dot(values, values);
    if square.is_normal() {
        let factor = square.sqrt().recip();
        return values.iter_mut().for_each(|value| *value *= factor);
    }
    // The squares have left the range of f64, or the row is zero.
    let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
    if largest.is_finite() && largest > 0.0 {
        values.iter_mut().for_each(|value| *value /= largest);
        normalize(values);
    }
}

/// |a − b|² for padded rows, in eight lanes so that it vectorises.
fn square(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; LANES];
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        (0..LANES).for_each(|lane| sums[lane] += (a[lane] - b[lane]) * (a[lane] - b[lane]));
    }
    sums.iter().sum()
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

/// Of each column.
pub fn medians(rows: &[f64], width: usize) -> Vec<f64> {
    let column = |column: usize| median(rows[column..].iter().step_by(width).copied().collect()).unwrap_or_default();
    (0..width).into_par_iter().with_min_len(32).map(column).collect()
}

pub fn median(values: Vec<f64>) -> Option<f64> {
    quantile(values, 0.5)
}

/// The value that `share` of the others lie below.
pub fn quantile(mut values: Vec<f64>, share: f64) -> Option<f64> {
    let rank = (values.len().checked_sub(1)? as f64 * share) as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
