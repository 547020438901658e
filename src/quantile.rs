//! Medians and other quantiles, by selection. None is interpolated, so each is one of the values.

use rayon::prelude::*;

/// Returns, for each fraction from 0 to 1, the value whose rank is nearest to fraction × (count − 1). Returns `None` if
/// there are no values.
pub fn quantiles<T: Copy + Into<f64>, const N: usize>(
    values: impl IntoIterator<Item = T>,
    fractions: [f64; N],
) -> Option<[T; N]> {
    let mut values = Vec::from_iter(values);
    let last = values.len().checked_sub(1)? as f64;
    let order = |&a: &T, &b: &T| a.into().total_cmp(&b.into());
    Some(fractions.map(|fraction| *values.select_nth_unstable_by((fraction * last).round() as usize, order).1))
}

pub fn quantile<T: Copy + Into<f64>>(values: impl IntoIterator<Item = T>, fraction: f64) -> Option<T> {
    quantiles(values, [fraction]).map(|[value]| value)
}

pub fn median<T: Copy + Into<f64>>(values: impl IntoIterator<Item = T>) -> Option<T> {
    quantile(values, 0.5)
}

/// Returns the median of each column of a row-major matrix.
pub fn medians(rows: &[f64], width: usize) -> Vec<f64> {
    let column = |column: usize| median(rows[column..].iter().step_by(width).copied()).unwrap_or_default();
    (0..width).into_par_iter().with_min_len(32).map(column).collect()
}
