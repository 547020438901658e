//! Dot products of six queries with a tile of candidates, in 16-bit integers.
//!
//! x86 multiplies pairs of those at twice the rate of f32. Each residual is scaled to the same length, so that every
//! product fits 32 bits, and the rounding error is a fixed share of |q| |x|.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::device::cpu::simd::{ROUNDER, prefetch, squared_distance};

pub const QUERIES: usize = 6;
/// The most candidates in a tile: four vectors of sixteen.
pub const CANDIDATES: usize = 64;
/// The length of a quantized row.
const LENGTH: f32 = 32_000.0;

pub type Products = [[i32; CANDIDATES]; QUERIES];

/// Returns the bound on the error of an estimate of d² from quantized rows, in units of (|q|² + |x|²).
pub fn error(width: usize) -> f32 {
    1.03 * (width as f32).sqrt() / LENGTH + (width + 8) as f32 * f32::EPSILON
}

/// The size of a row's residual from its list's center.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Scale {
    /// This is |x|².
    pub norm: f32,
    /// What 1 stands for in the quantized residual.
    pub unit: f32,
}

/// Writes `row` − `center` as pairs of 16-bit integers.
#[inline(always)]
pub fn quantize<S: Simd>(simd: S, row: &[f32], center: &[f32], pairs: &mut [i32]) -> Scale {
    let norm = squared_distance(simd, row, center);
    let length = norm.sqrt().max(1e-15);
    let factor = LENGTH / length;
    for ((out, value), center) in bytemuck::cast_slice_mut::<_, i16>(pairs).iter_mut().zip(row).zip(center) {
        *out = ((value - center) * factor + ROUNDER).to_bits() as i16;
    }
    Scale { norm, unit: length * (1.0 / LENGTH) }
}

/// Multiplies six quantized `queries` with the first `STRIPS` strips of `tile`. A strip has one
/// vector of candidates: all their first pairs, then all their second, and so on. Meanwhile it fetches the `next` rows.
#[simd]
#[inline(never)]
pub fn multiply<S: Simd, const STRIPS: usize>(
    simd: S,
    queries: [&[i32]; QUERIES],
    tile: &[i32],
    next: [&[i32]; QUERIES],
    products: &mut Products,
) {
    let (lanes, pairs) = (S::i32s::LEN, queries[0].len());
    assert!(tile.len() >= STRIPS * lanes * pairs && queries.iter().all(|query| query.len() == pairs));
    // Rows that are not yet quantized are twice as long.
    let pace = next[0].len() / pairs;
    let mut sums = [[S::i32s::splat(simd, 0); STRIPS]; QUERIES];
    for line in (0..pairs).step_by(8) {
        next.iter().filter_map(|row| row.get(pace * line)).for_each(prefetch);
        for pair in line..pairs.min(line + 8) {
            let mut columns = [S::i32s::splat(simd, 0); STRIPS];
            for (strip, column) in columns.iter_mut().enumerate() {
                let at = (strip * pairs + pair) * lanes;
                // SAFETY: within STRIPS × pairs × lanes, asserted above.
                *column = S::i32s::from_slice(simd, unsafe { tile.get_unchecked(at..at + lanes) });
            }
            for (query, sums) in queries.iter().zip(&mut sums) {
                // SAFETY: within pairs, asserted above.
                let value = S::i32s::splat(simd, unsafe { *query.get_unchecked(pair) });
                for (sum, column) in sums.iter_mut().zip(columns) {
                    *sum = add_pair_products(simd, *sum, value, column);
                }
            }
        }
    }
    for (sums, products) in sums.iter().zip(products) {
        for (sum, out) in sums.iter().zip(products.chunks_exact_mut(lanes)) {
            sum.store_slice(out);
        }
    }
}

/// Returns, in each lane, `sum` plus the products of the low halves and of the high halves of `a` and `b`.
#[inline(always)]
pub fn add_pair_products<S: Simd>(simd: S, sum: S::i32s, a: S::i32s, b: S::i32s) -> S::i32s {
    #[cfg(target_arch = "x86_64")]
    {
        use std::{arch::x86_64::*, mem::transmute};
        let lanes = (sum.as_slice(), a.as_slice(), b.as_slice());
        if let (Some(_), Some(sum), Some(a), Some(b)) =
            (simd.level().as_avx512(), lanes.0.as_array(), lanes.1.as_array(), lanes.2.as_array())
        {
            // SAFETY: the level includes VNNI, and a register is any 16 integers.
            let sum = unsafe {
                let register = transmute::<[i32; 16], __m512i>;
                transmute::<__m512i, [i32; 16]>(_mm512_dpwssd_epi32(register(*sum), register(*a), register(*b)))
            };
            return S::i32s::from_slice(simd, &sum);
        }
        if let (Some(_), Some(a), Some(b)) = (simd.level().as_avx2(), lanes.1.as_array(), lanes.2.as_array()) {
            // SAFETY: the level includes AVX2, and a register is any 8 integers.
            let products = unsafe {
                let register = transmute::<[i32; 8], __m256i>;
                transmute::<__m256i, [i32; 8]>(_mm256_madd_epi16(register(*a), register(*b)))
            };
            return sum + S::i32s::from_slice(simd, &products);
        }
        if let (Some(a), Some(b)) = (lanes.1.as_array(), lanes.2.as_array()) {
            // SAFETY: every x86-64 processor has SSE2, and a register is any 4 integers.
            let products = unsafe {
                let register = transmute::<[i32; 4], __m128i>;
                transmute::<__m128i, [i32; 4]>(_mm_madd_epi16(register(*a), register(*b)))
            };
            return sum + S::i32s::from_slice(simd, &products);
        }
    }
    sum + pair_products(simd, a, b)
}

/// Multiplies and adds the halves, on processors that have no instruction for it.
#[inline(always)]
fn pair_products<S: Simd>(_: S, a: S::i32s, b: S::i32s) -> S::i32s {
    ((a << 16) >> 16) * ((b << 16) >> 16) + (a >> 16) * (b >> 16)
}

#[cfg(test)]
#[test]
fn pair_products_keep_the_signs_of_both_halves() {
    fn first_lane<S: Simd>(simd: S, [a, b]: [[i16; 2]; 2]) -> i32 {
        pair_products(simd, S::i32s::splat(simd, bytemuck::cast(a)), S::i32s::splat(simd, bytemuck::cast(b)))[0]
    }
    let product = |pairs| fearless_simd::dispatch!(fearless_simd::Level::new(), simd => first_lane(simd, pairs));
    assert_eq!([[[-3, 5], [7, -32_000]], [[-2, -4], [-6, 1]]].map(product), [-160_021, 8]);
}
