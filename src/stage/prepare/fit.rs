//! Fits the preparation to the input, on the host.

use rayon::prelude::*;

use super::PrepareParameters;
use crate::{
    artifact::Preparation,
    quantile::medians,
    random::{Purpose, Random},
    stage::{linear::add, pca},
    vectors::Vectors,
};

/// Sums over all rows are made in this many parts, so that their order is fixed.
const PARTS: usize = 256;

pub(super) fn fit(vectors: &Vectors, parameters: &PrepareParameters) -> Preparation {
    let shape = vectors.shape();
    let (means, factors) = (vec![0.0; shape.dimension], vec![1.0; shape.dimension]);
    let mut preparation =
        Preparation { cofactor: parameters.cofactor.unwrap_or(0.0), means, factors, loadings: Vec::new() };
    if parameters.standardize {
        (preparation.means, preparation.factors) = moments(vectors, &preparation);
    }
    if let Some(components) = parameters.components {
        let sample = Random::new(0, Purpose::Prepare).sample(sample_rows(components), shape.rows);
        let mut rows = vec![0.0; sample.len() * shape.dimension];
        let reads = rows.par_chunks_mut(shape.dimension).zip(sample);
        reads.for_each(|(values, row)| preparation.read_row(vectors, row as usize, values));
        let middle = medians(&rows, shape.dimension);
        rows.par_chunks_mut(shape.dimension).for_each(|row| add(row, -1.0, &middle));
        let mean = pca::center(&mut rows, shape.dimension);
        for (column, own) in preparation.means.iter_mut().enumerate() {
            *own += (middle[column] + mean[column]) / preparation.factors[column];
        }
        let axes = pca::accurate_axes(&rows, shape.dimension, components);
        let loadings = (0..shape.dimension).flat_map(|column| axes[column..].iter().step_by(shape.dimension));
        preparation.loadings = loadings.copied().collect();
    }
    preparation
}

/// Returns how many rows the components are fitted to.
pub(super) fn sample_rows(components: usize) -> usize {
    (32 * components).max(8192)
}

/// Returns each column's mean, and the inverse of its standard deviation, which is 1 for a constant column.
fn moments(vectors: &Vectors, preparation: &Preparation) -> (Vec<f64>, Vec<f64>) {
    let (rows, dimension) = (vectors.shape().rows, vectors.shape().dimension);
    // Sums of differences from the first row lose nothing to a large offset.
    let mut first = vec![0.0; dimension];
    preparation.read_row(vectors, 0, &mut first);
    let part = |part: usize| {
        let [mut values, mut sums, mut squares] = [(); 3].map(|()| vec![0.0; dimension]);
        for row in part * rows / PARTS..(part + 1) * rows / PARTS {
            preparation.read_row(vectors, row, &mut values);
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
