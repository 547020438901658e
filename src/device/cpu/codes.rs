//! Product quantisation of rows' residuals from their centers.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use super::Cpu;
use crate::{
    device::{Coding, Device, Table, subspace},
    error::Result,
};

/// The most words there can be.
const WORDS: usize = 256;

pub fn encode(cpu: &Cpu, coding: Coding<Cpu>, rows: &Table<Cpu>) -> Result<Table<Cpu, u8>> {
    // By axis, so that one residual meets all words at once. The last word repeats, and loses its ties.
    let by_axis = |axis| std::array::from_fn(|word| coding.words.row(word.min(coding.words.rows - 1))[axis]);
    let words: Vec<[f32; WORDS]> = (0..coding.dimension).map(by_axis).collect();
    cpu.build(rows.rows, coding.subspaces, |first, codes| {
        for (row, codes) in (first..).zip(codes.chunks_exact_mut(coding.subspaces)) {
            let center = coding.centers.row(coding.assignment.values[row] as usize);
            dispatch!(cpu.level, simd => encode_row(simd, &words, rows.row(row), center, codes));
        }
    })
}

#[simd]
fn encode_row<S: Simd>(_: S, words: &[[f32; WORDS]], row: &[f32], center: &[f32], codes: &mut [u8]) {
    for index in 0..codes.len() {
        let mut squares = [0.0f32; WORDS];
        for axis in subspace(index, codes.len(), words.len()) {
            let residual = row[axis] - center[axis];
            squares
                .iter_mut()
                .zip(&words[axis])
                .for_each(|(square, word)| *square += (residual - word) * (residual - word));
        }
        // With the word's number in place of the lowest bits, the least integer names the nearest word.
        codes[index] =
            (0..).zip(squares).fold(u32::MAX, |least, (word, square)| least.min(square.to_bits() & !0xff | word)) as u8;
    }
}

pub fn decode(cpu: &Cpu, coding: Coding<Cpu>, codes: &Table<Cpu, u8>) -> Result<Table<Cpu>> {
    let parts: Vec<_> =
        (0..coding.subspaces).map(|index| subspace(index, coding.subspaces, coding.dimension)).collect();
    cpu.build(codes.rows, coding.centers.width, |first, rows: &mut [f32]| {
        for (row, out) in (first..).zip(rows.chunks_exact_mut(coding.centers.width)) {
            out.copy_from_slice(coding.centers.row(coding.assignment.values[row] as usize));
            for (axes, &code) in parts.iter().zip(codes.row(row)) {
                axes.clone().for_each(|axis| out[axis] += coding.words.row(code.into())[axis]);
            }
        }
    })
}
