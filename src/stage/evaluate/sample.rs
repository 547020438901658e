//! What all the scores are taken from.

use crate::{
    artifact::{Graph, Space},
    matrix::Matrix,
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
