//! Dot products of six queries with a tile of candidates, in 16-bit integers.
//!
//! x86 multiplies pairs of those at twice the rate of f32. Each row is scaled to the same length, so that every
//! product fits 32 bits, and the rounding error is a fixed share of |q| |x|.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::simd::{ROUNDER, prefetch};

pub const QUERIES: usize = 6;
/// The most candidates in a tile: four vectors of sixteen.
pub const CANDIDATES: usize = 64;
/// The length of a narrowed row.
const LENGTH: f32 = 32_000.0;

pub type Products = [[i32; CANDIDATES]; QUERIES];

/// The estimate of d² from narrowed rows is within this × (|q|² + |x|²).
pub fn error(width: usize) -> f32 {
    1.03 * (width as f32).sqrt() / LENGTH + (width + 8) as f32 * f32::EPSILON
}

/// A row's size.
#[derive(Clone, Copy)]
pub struct Scale {
    /// |x|²
    pub norm: f32,
    /// What 1 stands for in the narrowed row.
    pub unit: f32,
}

impl Scale {
    pub fn new(norm: f32) -> Self {
        Self { norm, unit: norm.sqrt().max(1e-15) / LENGTH }
    }

    /// Writes `row` as pairs of 16-bit integers.
    #[inline(always)]
    pub fn narrow(self, row: &[f32], pairs: &mut [i32]) {
        let factor = self.unit.recip();
        for (out, value) in bytemuck::cast_slice_mut::<_, i16>(pairs).iter_mut().zip(row) {
            *out = (value * factor + ROUNDER).to_bits() as i16;
        }
    }
}

/// Multiplies six narrowed `queries`, one after another, with the first `STRIPS` strips of `tile`. A strip has one
/// vector of candidates: all their first pairs, then all their second, and so on. Meanwhile it fetches the `next` rows.
#[simd]
#[inline(never)]
pub fn multiply<S: Simd, const STRIPS: usize>(
    simd: S,
    queries: &[i32],
    tile: &[i32],
    next: [&[f32]; QUERIES],
    products: &mut Products,
) {
    let (lanes, pairs) = (S::i32s::LEN, queries.len() / QUERIES);
    assert!(tile.len() >= STRIPS * lanes * pairs);
    let mut sums = [[S::i32s::splat(simd, 0); STRIPS]; QUERIES];
    for line in (0..pairs).step_by(8) {
        next.iter().filter_map(|row| row.get(2 * line)).for_each(prefetch);
        for pair in line..pairs.min(line + 8) {
            let mut columns = [S::i32s::splat(simd, 0); STRIPS];
            for (strip, column) in columns.iter_mut().enumerate() {
                let at = (strip * pairs + pair) * lanes;
                // SAFETY: within STRIPS × pairs × lanes, asserted above.
                *column = S::i32s::from_slice(simd, unsafe { tile.get_unchecked(at..at + lanes) });
            }
            for (query, sums) in sums.iter_mut().enumerate() {
                // SAFETY: within QUERIES × pairs, which is at most the length.
                let value = S::i32s::splat(simd, unsafe { *queries.get_unchecked(query * pairs + pair) });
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

/// In each lane, `sum` plus the products of the low halves and of the high halves of `a` and `b`.
#[inline(always)]
fn add_pair_products<S: Simd>(simd: S, sum: S::i32s, a: S::i32s, b: S::i32s) -> S::i32s {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::*;
        let [sum, a, b] = [&sum, &a, &b].map(|vector| vector.as_slice().as_ptr());
        let mut out = [0; 16];
        if S::i32s::LEN == 16 && simd.level().as_avx512().is_some() {
            // SAFETY: the level includes VNNI, and each pointer is to 16 integers.
            unsafe {
                let [sum, a, b] = [_mm512_loadu_epi32(sum), _mm512_loadu_epi32(a), _mm512_loadu_epi32(b)];
                _mm512_storeu_epi32(out.as_mut_ptr(), _mm512_dpwssd_epi32(sum, a, b));
            }
            return S::i32s::from_slice(simd, &out);
        }
        if S::i32s::LEN == 8 && simd.level().as_avx2().is_some() {
            // SAFETY: the level is AVX2, and each pointer is to at least 8 integers.
            unsafe {
                let products = _mm256_madd_epi16(_mm256_loadu_si256(a.cast()), _mm256_loadu_si256(b.cast()));
                _mm256_storeu_si256(
                    out.as_mut_ptr().cast(),
                    _mm256_add_epi32(_mm256_loadu_si256(sum.cast()), products),
                );
            }
            return S::i32s::from_slice(simd, &out[..8]);
        }
    }
    let _ = simd;
    sum + ((a << 16) >> 16) * ((b << 16) >> 16) + (a >> 16) * (b >> 16)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    /// The portable path serves NEON and SSE, which the machines that test mostly have no other use for.
    #[test]
    fn every_level_multiplies_alike() {
        let halves: Vec<i16> = (0..(QUERIES + 16) * 24).map(|at| ((at * at * 37) % 12_001) as i16 - 6000).collect();
        let (queries, tile) = halves.split_at(QUERIES * 24);
        let pairs = |halves: &[i16]| bytemuck::pod_collect_to_vec::<i16, i32>(halves);
        let mut levels = vec![Level::new(), Level::baseline()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(Level::new().as_avx2().map(Level::Avx2));
        for level in levels {
            let mut products = [[0; CANDIDATES]; QUERIES];
            let lanes = dispatch!(level, simd => one_strip(simd, &pairs(queries), &pairs(tile), &mut products));
            for (query, lane) in (0..QUERIES).flat_map(|query| (0..lanes).map(move |lane| (query, lane))) {
                let term = |at: usize| {
                    i32::from(queries[query * 24 + at]) * i32::from(tile[(at / 2 * lanes + lane) * 2 + at % 2])
                };
                assert_eq!(products[query][lane], (0..24).map(term).sum::<i32>(), "{level:?}");
            }
        }
    }

    fn one_strip<S: Simd>(simd: S, queries: &[i32], tile: &[i32], products: &mut Products) -> usize {
        multiply::<S, 1>(simd, queries, tile, [&[]; QUERIES], products);
        S::i32s::LEN
    }
}
