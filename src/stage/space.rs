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
    linear::{dot, normalize},
    prepare::read_rows,
};
use crate::{
    Metric,
    artifact::{Preparation, Space},
    error::{Result, invalid},
    quantile::{median, medians},
    random::{Purpose, Random},
    vectors::Vectors,
};

/// How many rows the medians are taken over.
const SAMPLE: usize = 256;
/// Distances are stored as f32 in the input's units, which bounds those.
const SCALES: std::ops::Range<f64> = 1e-30..1e30;
/// Beyond this many times the scale, a value grows only as its logarithm. Sums of squares then stay finite, and
/// different values stay different.
pub(super) const LINEAR_UP_TO: f32 = 1e12;
/// The scale makes room for rows that are up to this many times as far out as the usual one. With more, the usual
/// rows' squared distances would be too small for an f32.
const WIDEST_RANGE: f64 = 1e24;
/// It also makes room for rows that are this many times as far out as any in the sample.
const HEADROOM: f64 = 100.0;
/// Beside a row that is this many times the usual length, f32 cannot tell the others' inner products apart.
const LONGEST_OVER_USUAL: f64 = 1e3;
/// How many rows one task of a pass over the input takes.
const RUN: usize = 1024;

/// Whether a row is searched for or searched. Only the inner product treats the two differently.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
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
        let read = |row: usize| space.unrounded_row(vectors, Role::Candidate, row);
        let sample = Random::new(0, Purpose::Space).sample(SAMPLE, rows);
        let sample: Vec<_> = sample.into_par_iter().map(|row| read(row as usize)).collect();
        let offset = medians(&sample.concat(), sample[0].len());

        let reach = |row: &[f64]| {
            let reach =
                row.iter().zip(&offset).fold(0.0, |reach, (value, offset)| f64::max(reach, (value - offset).abs()));
            (reach > 0.0).then_some(reach)
        };
        let reaches = Vec::from_iter(sample.iter().filter_map(|row| reach(row)));
        let usual = median(reaches.iter().copied())
            .or_else(|| (0..rows).into_par_iter().find_map_first(|row| reach(&read(row))))
            .ok_or_else(|| invalid!("all {rows} rows are identical, so there is nothing to map"))?;
        // Where most rows are nearly equal, the scale must leave room for the others.
        let far = reaches.into_iter().filter(|reach| reach / usual < WIDEST_RANGE).fold(usual, f64::max);
        let reach = usual.max(far / (f64::from(LINEAR_UP_TO) / HEADROOM));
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
    pub(super) fn embed(&self, values: &mut [f64], role: Role) -> Option<f64> {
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

    /// Hands `take` each of `rows` in f64, as the metric sees it, but neither shifted, scaled nor narrowed.
    pub(super) fn read_unrounded(
        &self,
        vectors: &Vectors,
        role: Role,
        rows: impl Iterator<Item = usize>,
        mut take: impl FnMut(&[f64]),
    ) {
        let mut whole = Vec::new();
        read_rows(vectors, self.preparation.as_ref(), rows, |values| {
            let last = self.embed(values, role);
            whole.clear();
            whole.extend(values.iter().copied().chain(last));
            take(&whole);
        });
    }

    /// Returns one row, as [`Self::read_unrounded`] gives it.
    pub(super) fn unrounded_row(&self, vectors: &Vectors, role: Role, row: usize) -> Vec<f64> {
        let mut whole = Vec::new();
        self.read_unrounded(vectors, role, row..row + 1, |values| whole.extend(values));
        whole
    }

    /// Returns what `measure` makes of each prepared row.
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
