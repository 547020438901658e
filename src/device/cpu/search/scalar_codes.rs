//! Rounds rows to one byte a coordinate.

use fearless_simd::{dispatch, f32x8, prelude::*};
use fearless_simd_macros::simd;

use super::tile::add_pair_products;
use crate::{
    device::{
        CodeScale, DeviceMatrix, DeviceMemory, LANES,
        cpu::{Cpu, simd::ROUNDER},
    },
    error::Result,
};

const SCALE_WORDS: usize = size_of::<CodeScale>() / size_of::<u32>();

pub fn scalar_codes(cpu: &Cpu, rows: &DeviceMatrix<Cpu>, words: usize) -> Result<DeviceMatrix<Cpu, u32>> {
    cpu.build(rows.rows, words, |first, run| {
        for (row, out) in (first..).zip(run.chunks_exact_mut(words)) {
            dispatch!(cpu.level, simd => round(simd, rows.row(row), out));
        }
    })
}

#[simd]
fn round<S: Simd>(simd: S, row: &[f32], out: &mut [u32]) {
    let (head, codes) = bytemuck::cast_slice_mut::<_, u8>(out).split_at_mut(size_of::<CodeScale>());
    // The bits of floats that are not negative are in the order of their values.
    let largest = f32::from_bits(row.iter().fold(0, |largest, value| value.abs().to_bits().max(largest)));
    let unit = largest.max(1e-30) / 127.0;
    let (factor, mut error) = (unit.recip(), f32x8::splat(simd, 0.0));
    for (code, value) in codes.iter_mut().zip(row) {
        *code = (value * factor + ROUNDER).to_bits() as u8;
    }
    let codes: &[i8] = bytemuck::cast_slice(codes);
    for (codes, values) in codes.as_chunks::<LANES>().0.iter().zip(row.as_chunks().0) {
        let miss = f32x8::load_array(simd, codes.map(f32::from)).mul_add(-unit, f32x8::load_array_ref(simd, values));
        error = miss.mul_add(miss, error);
    }
    let norm = unit * unit * codes.iter().map(|&code| i32::from(code).pow(2)).sum::<i32>() as f32;
    head.copy_from_slice(bytemuck::bytes_of(&CodeScale { unit, norm, error: error.reduce_sum().sqrt(), padding: 0.0 }));
}

#[inline(always)]
pub fn scale(row: &[u32]) -> CodeScale {
    bytemuck::cast_slice(&row[..SCALE_WORDS])[0]
}

/// Copies a row with zeros in place of its scale, so that [`product`] can take whole rows.
pub fn without_scale(row: &[u32]) -> Vec<u32> {
    [&[0; SCALE_WORDS], &row[SCALE_WORDS..]].concat()
}

/// Returns the dot product of the signed bytes.
#[inline(always)]
pub fn product<S: Simd>(simd: S, a: &[u32], b: &[u32]) -> i32 {
    let widened = |words: &[u32]| {
        let pairs = S::i16s::from_slice(simd, bytemuck::cast_slice(words));
        [((pairs << 8) >> 8).bitcast(), (pairs >> 8).bitcast()]
    };
    let mut sums = [S::i32s::splat(simd, 0); 2];
    for (a, b) in a.chunks_exact(S::i32s::LEN).zip(b.chunks_exact(S::i32s::LEN)) {
        let (a, b) = (widened(a), widened(b));
        sums = [add_pair_products(simd, sums[0], a[0], b[0]), add_pair_products(simd, sums[1], a[1], b[1])];
    }
    (sums[0] + sums[1]).reduce_sum()
}
