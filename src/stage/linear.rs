//! Arithmetic on single rows, in f64.

/// Returns the dot product, summed in eight lanes, so that it vectorises.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a_runs.iter().zip(b_runs) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

#[inline(always)]
pub fn add(sum: &mut [f64], factor: f64, values: &[f64]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// Scales a row to unit length, and leaves a row of zeros as it is.
pub fn normalize(values: &mut [f64]) {
    let square = dot(values, values);
    if square.is_normal() {
        let factor = square.sqrt().recip();
        return values.iter_mut().for_each(|value| *value *= factor);
    }
    // The squares have left the range of f64, or the row is zero.
    let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
    if largest.is_finite() && largest > 0.0 {
        values.iter_mut().for_each(|value| *value /= largest);
        normalize(values);
    }
}
