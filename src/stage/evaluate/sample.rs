//! What all the scores are taken from.

use crate::{
    artifact::{Graph, Space},
    device::Device,
    error::Result,
    matrix::Matrix,
    stage::graph::Corpus,
    vectors::Vectors,
};

/// A map, and what it is scored against.
pub struct Subject<'a> {
    pub vectors: &'a Vectors,
    pub space: &'a Space,
    pub positions: &'a Matrix<f32>,
    /// Each row's class, numbered from 1; 0 for a row that has none.
    pub labels: Option<&'a [u32]>,
    pub graph: Option<&'a Graph>,
}

/// Some rows' exact nearest other rows, with their d².
pub struct ExactNeighbors {
    pub rows: Vec<u32>,
    pub ids: Matrix<u32>,
    pub squares: Matrix<f32>,
}

impl ExactNeighbors {
    pub fn search<D: Device>(corpus: &Corpus<D>, rows: &[u32], k: usize) -> Result<Self> {
        let (ids, squares) = corpus.search_rows(rows, k, None)?;
        Ok(Self { rows: rows.into(), ids: Matrix::new(ids, k), squares: Matrix::new(squares, k) })
    }
}

/// Returns the distance between two rows on the map.
pub fn map_distance(positions: &Matrix<f32>, a: u32, b: u32) -> f64 {
    let offsets = positions.row(a as usize).iter().zip(positions.row(b as usize));
    offsets.map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum::<f64>().sqrt()
}

/// Returns NaN if there are no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}
