//! The summary statistics that `qvis inspect` shows of an artifact.

use serde_json::{Value, json};

use super::columns::AXES;
use crate::{matrix::Matrix, quantile::quantiles};

/// Returns the least, median, 99th-percentile and greatest value.
pub fn spread(values: Vec<f32>) -> Value {
    let figures = |[min, median, p99, max]: [f32; 4]| json!({ "min": min, "median": median, "p99": p99, "max": max });
    quantiles(values, [0.0, 0.5, 0.99, 1.0]).map_or(Value::Null, figures)
}

pub fn spread_by_axis(positions: &Matrix<f32>) -> Value {
    AXES.into_iter().zip(0..positions.width()).map(|(name, axis)| (name, spread(positions.column(axis)))).collect()
}

/// Counts how often each of `count` ids occurs.
pub fn tally(ids: &[u32], count: usize) -> Vec<f32> {
    let mut tally = vec![0_u32; count];
    ids.iter().for_each(|&id| tally[id as usize] += 1);
    tally.into_iter().map(|times| times as f32).collect()
}
