//! Solves each row's β for the perplexity, by Newton's method on ln β within a shrinking bracket.

use fearless_simd::{Level, dispatch, f32x8, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use crate::device::{
    Calibration, DeviceMatrix, LANES,
    cpu::{Cpu, simd::decay},
};

pub fn calibrate(level: Level, rows: &mut DeviceMatrix<Cpu>, calibration: Calibration) {
    // The padding is too far to get any weight.
    let (k, scratch) = (rows.width, || vec![f32::MAX; rows.width.next_multiple_of(LANES)]);
    let each = rows.values.par_chunks_mut(k).with_min_len(256);
    each.for_each_init(scratch, |excess, row| dispatch!(level, simd => solve(simd, calibration, excess, row)));
}

#[simd]
fn solve<S: Simd>(simd: S, calibration: Calibration, excess: &mut [f32], row: &mut [f32]) {
    // The excess is d² − d²_min, in units of the row's last d², which makes the input's units irrelevant.
    let (nearest, unit) = (row[0], row[row.len() - 1].max(f32::MIN_POSITIVE));
    for (excess, &distance) in excess.iter_mut().zip(&*row) {
        let sum = if calibration.squared { 1.0 } else { distance / unit + nearest / unit };
        *excess = ((distance - nearest) / unit * sum).max(0.0);
    }

    let target = calibration.perplexity.ln();
    let (mut low, mut high) = (f32::NEG_INFINITY, f32::INFINITY);
    let mut log_beta = (3.0 / excess[row.len() - 1].max(1e-20)).ln();
    for _ in 0..Calibration::MOST_STEPS {
        let (entropy, variance) = entropy(simd, excess, log_beta.exp());
        if (entropy - target).abs() < Calibration::TOLERANCE {
            break;
        }
        *(if entropy > target { &mut low } else { &mut high }) = log_beta;
        let middle = (low.max(log_beta - 3.0) + high.min(log_beta + 3.0)) / 2.0;
        let newton = log_beta + ((entropy - target) / variance.max(1e-12)).clamp(-3.0, 3.0);
        log_beta = if low < newton && newton < high { newton } else { middle }.min(Calibration::MOST_LOG_BETA);
    }

    let beta = log_beta.exp();
    row.iter_mut().zip(&*excess).for_each(|(out, excess)| *out = decay(beta * excess));
    let total: f32 = row.iter().sum();
    row.iter_mut().for_each(|out| *out /= total);
}

/// Returns the entropy at `beta`, and the variance of β × excess, which is how fast it falls with ln β.
#[inline(always)]
fn entropy<S: Simd>(simd: S, excess: &[f32], beta: f32) -> (f32, f32) {
    let mut moments = [f32x8::splat(simd, 0.0); 3];
    for run in excess.as_chunks::<LANES>().0 {
        let energy = (f32x8::load_array_ref(simd, run) * beta).min(100.0);
        let mut weights = energy.to_array();
        weights.iter_mut().for_each(|weight| *weight = decay(*weight));
        let weights = f32x8::load_array(simd, weights);
        moments[0] += weights;
        moments[1] += weights * energy;
        moments[2] += weights * energy * energy;
    }
    let total = moments[0].reduce_sum();
    let mean = moments[1].reduce_sum() / total;
    (total.ln() + mean, moments[2].reduce_sum() / total - mean * mean)
}
