//! Finds columns whose values are on so much larger a scale than the others that the map would show them alone.

use rayon::prelude::*;

use crate::vectors::{Shape, Vectors};

/// Columns dominate if they hold at least this share of the total variance.
const DOMINANT_SHARE: f64 = 0.9;
/// Several columns dominate together only if each has this many times the variance of any other column.
const MIN_VARIANCE_RATIO: f64 = 10.0;
/// At most this many columns are reported as dominant.
const MAX_DOMINANT: usize = 3;
/// Sums are taken over runs of about this many values and then added in order, so that the result does not depend on
/// the number of threads.
const RUN_VALUES: usize = 1 << 20;

/// Returns the dimensions that hold nearly all the variance, largest first, and their share of it.
pub fn dominant(vectors: &Vectors) -> Option<(Vec<usize>, f64)> {
    let variances = variances(vectors);
    let mut order = Vec::from_iter((0..variances.len()).filter(|&column| variances[column] > 0.0));
    order.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
    let total: f64 = variances.iter().sum();
    (1..=MAX_DOMINANT.min(order.len() / 2)).find_map(|count| {
        let share = order[..count].iter().map(|&column| variances[column]).sum::<f64>() / total;
        let stands_apart = count == 1 || variances[order[count - 1]] >= MIN_VARIANCE_RATIO * variances[order[count]];
        (share >= DOMINANT_SHARE && stands_apart).then(|| (order[..count].to_vec(), share))
    })
}

fn variances(vectors: &Vectors) -> Vec<f64> {
    let Shape { rows, dimension } = vectors.shape();
    // The sums are of differences from the first row, which avoids cancellation when the mean is large.
    let mut origin = vec![0.0; dimension];
    vectors.read(0, &mut origin);
    let step = RUN_VALUES.div_ceil(dimension).max(256);
    let run = |first: usize| {
        let mut values = vec![0.0; dimension];
        let mut moments = vec![(0.0, 0.0); dimension];
        for row in first..rows.min(first + step) {
            vectors.read(row, &mut values);
            for ((sum, squares), (value, origin)) in moments.iter_mut().zip(values.iter().zip(&origin)) {
                *sum += value - origin;
                *squares += (value - origin) * (value - origin);
            }
        }
        moments
    };
    let runs: Vec<_> = (0..rows).into_par_iter().step_by(step).map(run).collect();
    let variance = |column: usize| {
        let (sum, squares) =
            runs.iter().fold((0.0, 0.0), |(sum, squares), run| (sum + run[column].0, squares + run[column].1));
        (squares - sum * sum / rows as f64).max(0.0) / rows as f64
    };
    (0..dimension).map(variance).collect()
}
