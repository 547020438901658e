//! An input's rows as a device needs them: in their space, as f32, and padded.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::{
    prepare::read_rows,
    space::{LINEAR_UP_TO, Role},
};
use crate::{
    artifact::Space,
    device::{Device, DeviceMatrix, LANES},
    error::Result,
    matrix::Matrix,
    vectors::Vectors,
};

/// An input, seen in a [`Space`].
#[derive(Clone, Copy)]
pub struct RowsInSpace<'a> {
    pub vectors: &'a Vectors,
    pub space: &'a Space,
}

impl RowsInSpace<'_> {
    pub fn rows(&self) -> usize {
        self.vectors.shape().rows
    }

    /// Returns the width of the rows on a device.
    pub fn width(&self) -> usize {
        self.space.offset.len().next_multiple_of(LANES)
    }

    /// Writes the rows `row(first)`, `row(first + 1)` and so on into `out`, each padded to the width.
    pub fn fill(&self, row: impl Fn(usize) -> usize, first: usize, out: &mut [f32]) {
        self.fill_as(Role::Candidate, row, first, out);
    }

    /// Uploads the rows `row(0)` to `row(count - 1)`.
    pub fn load<D: Device>(
        &self,
        device: &D,
        count: usize,
        row: impl Fn(usize) -> usize + Sync,
    ) -> Result<DeviceMatrix<D>> {
        device.build(count, self.width(), |first, out| self.fill(&row, first, out))
    }

    /// Does as [`Self::load`], for rows that are to be searched for.
    pub fn load_queries<D: Device>(
        &self,
        device: &D,
        count: usize,
        row: impl Fn(usize) -> usize + Sync,
    ) -> Result<DeviceMatrix<D>> {
        device.build(count, self.width(), |first, out| self.fill_as(Role::Query, &row, first, out))
    }

    /// Returns the d² from the query `row` to each of `others`, from direct differences on the host.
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
        let (level, factor, mut outs) = (Level::new(), scale.recip(), out.chunks_exact_mut(self.width()));
        read_rows(self.vectors, preparation.as_ref(), (first..first + outs.len()).map(row), |values| {
            let (last, out) = (self.space.embed(values, role), outs.next().expect("one for each row"));
            let (out, padding) = out.split_at_mut(values.len());
            if dispatch!(level, simd => shift_and_scale(simd, values, offset, factor, out)) {
                let far = out.iter_mut().zip(values.iter().zip(offset)).filter(|(out, _)| out.abs() > LINEAR_UP_TO);
                far.for_each(|(out, (value, offset))| *out = compress(value - offset, *scale));
            }
            padding.fill(0.0);
            if let Some(last) = last {
                padding[0] = ((last - offset[values.len()]) * factor) as f32;
            }
        });
    }
}

/// Writes (values − offset) × factor, and returns whether any is beyond [`LINEAR_UP_TO`].
#[simd]
fn shift_and_scale<S: Simd>(_: S, values: &[f64], offset: &[f64], factor: f64, out: &mut [f32]) -> bool {
    let mut is_far = false;
    for ((out, value), offset) in out.iter_mut().zip(values).zip(offset) {
        *out = ((value - offset) * factor) as f32;
        is_far |= out.abs() > LINEAR_UP_TO;
    }
    is_far
}

/// Narrows a difference that is more than [`LINEAR_UP_TO`] times the scale.
fn compress(difference: f64, scale: f64) -> f32 {
    let excess = difference.abs().min(f64::MAX).ln() - (scale * f64::from(LINEAR_UP_TO)).ln();
    (LINEAR_UP_TO * (1.0 + excess as f32)).copysign(difference as f32)
}

/// Uploads vectors that are in a space already, padded for searching.
pub fn load_padded<D: Device>(device: &D, vectors: &Matrix<f32>) -> Result<DeviceMatrix<D>> {
    let width = vectors.width().next_multiple_of(LANES);
    device.build(vectors.rows(), width, |first, out: &mut [f32]| {
        for (row, out) in (first..).zip(out.chunks_exact_mut(width)) {
            out[..vectors.width()].copy_from_slice(vectors.row(row));
            out[vectors.width()..].fill(0.0);
        }
    })
}

/// Returns the first `width` columns of rows that are `padded` wide.
pub fn unpadded(values: Vec<f32>, padded: usize, width: usize) -> Matrix<f32> {
    if padded == width {
        return Matrix::new(values, width);
    }
    Matrix::new(values.chunks_exact(padded).flat_map(|row| &row[..width]).copied().collect::<Vec<_>>(), width)
}

/// Returns |a − b|² for padded rows, in eight lanes so that it vectorises.
fn square(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; LANES];
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        (0..LANES).for_each(|lane| sums[lane] += (a[lane] - b[lane]) * (a[lane] - b[lane]));
    }
    sums.iter().sum()
}
