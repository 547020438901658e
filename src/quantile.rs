//! Medians and other quantiles, by selection. None is interpolated, so each is one of the values.

use rayon::prelude::*;

/// For each share, the value that so many of the others lie below. `None` if there are no values.
pub fn quantiles<T: Copy + Into<f64>, const N: usize>(
    values: impl IntoIterator<Item = T>,
    shares: [f64; N],
) -> Option<[T; N]> {
    let mut values = Vec::from_iter(values);
    let last = values.len().checked_sub(1)? as f64;
    let order = |&a: &T, &b: &T| a.into().total_cmp(&b.into());
    Some(shares.map(|share| *values.select_nth_unstable_by((share * last).round() as usize, order).1))
}

pub fn quantile<T: Copy + Into<f64>>(values: impl IntoIterator<Item = T>, share: f64) -> Option<T> {
    quantiles(values, [share]).map(|[value]| value)
}

pub fn median<T: Copy + Into<f64>>(values: impl IntoIterator<Item = T>) -> Option<T> {
    quantile(values, 0.5)
}

/// Of each column.
pub fn medians(rows: &[f64], width: usize) -> Vec<f64> {
    let column = |column: usize| median(rows[column..].iter().step_by(width).copied()).unwrap_or_default();
    (0..width).into_par_iter().with_min_len(32).map(column).collect()
}
