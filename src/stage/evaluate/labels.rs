//! How well the labels' classes stand apart on the map. Rows with no label, which is 0, count for nothing.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::sample::{map_distance, mean};
use crate::matrix::Matrix;

/// Returns the share of rows whose label wins a vote among their `k` nearest. Of tied labels the first wins.
pub fn accuracy(labels: &[u32], rows: &[u32], neighbors: &Matrix<u32>, k: usize) -> f64 {
    mean(rows.iter().enumerate().filter_map(|(index, &row)| {
        let mut votes = Vec::from_iter(neighbors.row(index)[..k].iter().map(|&other| labels[other as usize]));
        votes.retain(|&label| label > 0);
        votes.sort_unstable();
        let winner = votes.chunk_by(u32::eq).min_by_key(|votes| Reverse(votes.len()))?[0];
        Some(labels[row as usize]).filter(|&own| own > 0).map(|own| f64::from(own == winner))
    }))
}

/// Returns the mean silhouette among `rows` (Rousseeuw, 1987). It is NaN unless they have two classes.
pub fn silhouette(labels: &[u32], rows: &[u32], positions: &Matrix<f32>) -> f64 {
    let mut rows = Vec::from_iter(rows.iter().map(|&row| (labels[row as usize], row)).filter(|&(label, _)| label > 0));
    rows.sort_unstable();
    let classes = Vec::from_iter(rows.chunk_by(|a, b| a.0 == b.0));
    if classes.len() < 2 {
        return f64::NAN;
    }
    let of_row = |&(label, row): &(u32, u32)| {
        let (mut within, mut nearest) = (f64::NAN, f64::INFINITY);
        for class in &classes {
            let sum: f64 = class.iter().map(|&(_, other)| map_distance(positions, row, other)).sum();
            match class[0].0 == label {
                true => within = sum / (class.len() - 1) as f64,
                false => nearest = nearest.min(sum / class.len() as f64),
            }
        }
        // A row that is alone in its class scores 0.
        Some((nearest - within) / nearest.max(within)).filter(|score| score.is_finite()).unwrap_or(0.0)
    };
    mean(rows.par_iter().map(of_row).collect::<Vec<_>>())
}
