//! What is done to rows before they are compared: arcsinh, then standardizing, then principal components.
//!
//! The step only fits these. Rows are prepared as they are read, so no prepared copy of the input is ever held.

use ndarray::{ArrayView2, ArrayViewMut2, linalg::general_mat_mul};
use rayon::prelude::*;

use super::{linear::add, principal};
use crate::{
    artifact::Preparation,
    input::Vectors,
    quantile::medians,
    random::{Purpose, Random},
    settings::PrepareSettings,
};

/// Rows that are projected by one matrix product.
const RUN: usize = 64;
/// Sums over all rows are made in this many parts, so that their order is fixed.
const PARTS: usize = 256;

pub fn run(vectors: &Vectors, settings: &PrepareSettings) -> Preparation {
    let shape = vectors.shape();
    let (means, factors) = (vec![0.0; shape.dimension], vec![1.0; shape.dimension]);
    let mut preparation = Preparation { cofactor: settings.arcsinh, means, factors, loadings: Vec::new() };
    if settings.standardize {
        (preparation.means, preparation.factors) = moments(vectors, &preparation);
    }
    if settings.pca > 0 {
        let sample = Random::new(0, Purpose::Prepare).sample(sample_rows(settings.pca), shape.rows);
        let mut rows = vec![0.0; sample.len() * shape.dimension];
        let reads = rows.par_chunks_mut(shape.dimension).zip(sample);
        reads.for_each(|(values, row)| preparation.read(vectors, row as usize, values));
        let middle = medians(&rows, shape.dimension);
        rows.par_chunks_mut(shape.dimension).for_each(|row| add(row, -1.0, &middle));
        let mean = principal::center(&mut rows, shape.dimension);
        for (column, own) in preparation.means.iter_mut().enumerate() {
            *own += (middle[column] + mean[column]) / preparation.factors[column];
        }
        let axes = principal::accurate_axes(&rows, shape.dimension, settings.pca);
        let loadings = (0..shape.dimension).flat_map(|column| axes[column..].iter().step_by(shape.dimension));
        preparation.loadings = loadings.copied().collect();
    }
    preparation
}

/// How many rows the components are fitted to.
pub fn sample_rows(components: usize) -> usize {
    (32 * components).max(8192)
}

/// Each column's mean, and the inverse of its standard deviation; 1 for a constant column.
fn moments(vectors: &Vectors, preparation: &Preparation) -> (Vec<f64>, Vec<f64>) {
    let (rows, dimension) = (vectors.shape().rows, vectors.shape().dimension);
    // Sums of differences from the first row lose nothing to a large offset.
    let mut first = vec![0.0; dimension];
    preparation.read(vectors, 0, &mut first);
    let part = |part: usize| {
        let [mut values, mut sums, mut squares] = [(); 3].map(|()| vec![0.0; dimension]);
        for row in part * rows / PARTS..(part + 1) * rows / PARTS {
            preparation.read(vectors, row, &mut values);
            for (((value, first), sum), square) in values.iter().zip(&first).zip(&mut sums).zip(&mut squares) {
                *sum += value - first;
                *square += (value - first).powi(2);
            }
        }
        [sums, squares]
    };
    let parts: Vec<_> = (0..PARTS).into_par_iter().map(part).collect();
    let column = |column: usize| {
        let [mean, square] =
            [0, 1].map(|power| parts.iter().map(|part| part[power][column]).sum::<f64>() / rows as f64);
        let variance = square - mean * mean;
        (first[column] + mean, if variance > 0.0 { variance.sqrt().recip() } else { 1.0 })
    };
    (0..dimension).map(column).unzip()
}

/// Shows `take` each of `rows` in turn, prepared. A row's values do not depend on the rows read with it.
#[inline]
pub fn read_rows(
    vectors: &Vectors,
    preparation: Option<&Preparation>,
    mut rows: impl Iterator<Item = usize>,
    mut take: impl FnMut(&mut [f64]),
) {
    let dimension = vectors.shape().dimension;
    let Some(preparation) = preparation.filter(|preparation| preparation.components() > 0) else {
        let mut values = vec![0.0; dimension];
        for row in rows {
            match preparation {
                Some(preparation) => preparation.read(vectors, row, &mut values),
                None => vectors.read(row, &mut values),
            }
            take(&mut values);
        }
        return;
    };
    let components = preparation.components();
    let loadings = ArrayView2::from_shape((dimension, components), &preparation.loadings).expect("whole rows");
    let most = rows.size_hint().1.map_or(RUN, |rows| rows.min(RUN));
    let (mut wide, mut narrow) = (vec![0.0; most * dimension], vec![0.0; most * components]);
    loop {
        let reads = wide.chunks_mut(dimension).zip(&mut rows);
        let count = reads.map(|(values, row)| preparation.read(vectors, row, values)).fold(0, |count, ()| count + 1);
        if count == 0 {
            return;
        }
        let from = ArrayView2::from_shape((count, dimension), &wide).expect("room for the rows");
        let mut to = ArrayViewMut2::from_shape((count, components), &mut narrow).expect("room for the rows");
        general_mat_mul(1.0, &from, &loadings, 0.0, &mut to);
        narrow.chunks_mut(components).take(count).for_each(&mut take);
    }
}

impl Preparation {
    /// A row, prepared but for the components.
    fn read(&self, vectors: &Vectors, row: usize, values: &mut [f64]) {
        vectors.read(row, values);
        if self.cofactor > 0.0 {
            values.iter_mut().for_each(|value| *value = arcsinh(*value / self.cofactor));
        }
        for ((value, mean), factor) in values.iter_mut().zip(&self.means).zip(&self.factors) {
            *value = (*value - mean) * factor;
        }
    }
}

/// The plain formula is several times faster than the library's, and as good but at the ends of the range.
fn arcsinh(x: f64) -> f64 {
    match x.abs() {
        ..1e-6 => x,
        size @ ..1e150 => (size + (size * size + 1.0).sqrt()).ln().copysign(x),
        _ => x.asinh(),
    }
}
