//! Small vector routines that several operations share.

use fearless_simd::{f32x8, f32x16, prelude::*};

/// Adding this leaves a small number's nearest integer in the low bits.
pub const ROUNDER: f32 = 12_582_912.0;

/// Returns |a − b|², for rows padded to a multiple of eight.
#[inline(always)]
pub fn squared_distance<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let mut wide = [f32x16::splat(simd, 0.0); 2];
    for (a, b) in a_runs.iter().zip(b_runs) {
        for (half, sum) in wide.iter_mut().enumerate() {
            let difference =
                f32x16::from_slice(simd, &a[16 * half..][..16]) - f32x16::from_slice(simd, &b[16 * half..][..16]);
            *sum = difference.mul_add(difference, *sum);
        }
    }
    let (low, high) = (wide[0] + wide[1]).split();
    let mut sum = low + high;
    for (a, b) in a_rest.as_chunks::<8>().0.iter().zip(b_rest.as_chunks::<8>().0) {
        let difference = f32x8::load_array_ref(simd, a) - f32x8::load_array_ref(simd, b);
        sum = difference.mul_add(difference, sum);
    }
    sum.reduce_sum()
}

/// Returns e^−x for x ≥ 0 within 4 × 10⁻⁶, or zero where that is under 2⁻¹⁰⁰. Unlike libm's, it vectorises.
#[inline(always)]
pub fn decay(x: f32) -> f32 {
    let power = (x * -std::f32::consts::LOG2_E).max(-101.0);
    let shifted = power + ROUNDER;
    let r = (power - (shifted - ROUNDER)) * std::f32::consts::LN_2;
    let series = 1.0 + r * (1.0 + r * (1.0 / 2.0 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0)))));
    if power < -100.0 { 0.0 } else { f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23)) }
}

/// Returns ln x for a normal x > 0, within 10⁻⁷ and rounding. It vectorises too.
#[inline(always)]
pub fn log(x: f32) -> f32 {
    // x = 2^exponent × m, with m from √½ to √2.
    let exponent = x.to_bits().wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let m = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32));
    let s = (m - 1.0) / (m + 1.0);
    let series = 2.0 + s * s * (2.0 / 3.0 + s * s * (2.0 / 5.0 + s * s * (2.0 / 7.0)));
    exponent as f32 * std::f32::consts::LN_2 + s * series
}

/// Asks for the cache line of `value` ahead of its use.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch has no visible effect.
    unsafe {
        std::arch::x86_64::_mm_prefetch(std::ptr::from_ref(value).cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// Returns how many axes a position of width `W` has.
pub const fn axes(width: usize) -> usize {
    if width == 2 { 2 } else { 3 }
}

/// Returns the positions of eight points, one vector per axis. Whole positions are loaded and then
/// transposed, which is faster than the processors' gather instructions.
///
/// # Safety
///
/// Every target must be an index of `positions`. Checking that here slows the attraction by a fifth.
#[inline(always)]
pub unsafe fn gather<S: Simd, const W: usize>(simd: S, positions: &[[f32; W]], targets: &[u32; 8]) -> [f32x8<S>; W] {
    let mut rows = [[0.0; W]; 8];
    for (row, &target) in rows.iter_mut().zip(targets) {
        // SAFETY: the caller promises it.
        *row = unsafe { *positions.get_unchecked(target as usize) };
    }
    let mut vectors = [f32x8::splat(simd, 0.0); W];
    for (vector, run) in vectors.iter_mut().zip(rows.as_flattened().as_chunks().0) {
        *vector = f32x8::load_array_ref(simd, run);
    }
    for _ in 0..W.ilog2() {
        let mixed = vectors;
        for pair in 0..W / 2 {
            (vectors[pair], vectors[pair + W / 2]) = mixed[2 * pair].deinterleave(mixed[2 * pair + 1]);
        }
    }
    vectors
}
