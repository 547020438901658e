//! Product quantisation of rows' residuals from their centers.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;

use crate::{
    device::{DeviceMatrix, ProductQuantizer, cpu::Cpu, memory::DeviceMemory, subspace},
    error::Result,
};

/// A code is one byte, so there are at most this many codewords.
const CODEWORDS: usize = 256;

pub fn encode(cpu: &Cpu, quantizer: ProductQuantizer<Cpu>, rows: &DeviceMatrix<Cpu>) -> Result<DeviceMatrix<Cpu, u8>> {
    // The codewords are stored by axis, so that one residual meets them all at once. The last repeats, and loses its
    // ties.
    let by_axis = |axis| {
        std::array::from_fn(|codeword| quantizer.codewords.row(codeword.min(quantizer.codewords.rows - 1))[axis])
    };
    let codewords: Vec<[f32; CODEWORDS]> = (0..quantizer.dimension).map(by_axis).collect();
    cpu.build(rows.rows, quantizer.subspaces, |first, codes| {
        for (row, codes) in (first..).zip(codes.chunks_exact_mut(quantizer.subspaces)) {
            let center = quantizer.centers.row(quantizer.assignment.values[row] as usize);
            dispatch!(cpu.level, simd => encode_row(simd, &codewords, rows.row(row), center, codes));
        }
    })
}

#[simd]
fn encode_row<S: Simd>(_: S, codewords: &[[f32; CODEWORDS]], row: &[f32], center: &[f32], codes: &mut [u8]) {
    for index in 0..codes.len() {
        let mut squares = [0.0f32; CODEWORDS];
        for axis in subspace(index, codes.len(), codewords.len()) {
            let residual = row[axis] - center[axis];
            squares
                .iter_mut()
                .zip(&codewords[axis])
                .for_each(|(square, codeword)| *square += (residual - codeword) * (residual - codeword));
        }
        // With the codeword's number in place of the lowest bits, the least integer names the nearest codeword.
        codes[index] = (0..)
            .zip(squares)
            .fold(u32::MAX, |least, (codeword, square)| least.min(square.to_bits() & !0xff | codeword))
            as u8;
    }
}

pub fn decode(cpu: &Cpu, quantizer: ProductQuantizer<Cpu>, codes: &DeviceMatrix<Cpu, u8>) -> Result<DeviceMatrix<Cpu>> {
    let parts: Vec<_> =
        (0..quantizer.subspaces).map(|index| subspace(index, quantizer.subspaces, quantizer.dimension)).collect();
    cpu.build(codes.rows, quantizer.centers.width, |first, rows: &mut [f32]| {
        for (row, out) in (first..).zip(rows.chunks_exact_mut(quantizer.centers.width)) {
            out.copy_from_slice(quantizer.centers.row(quantizer.assignment.values[row] as usize));
            for (axes, &code) in parts.iter().zip(codes.row(row)) {
                axes.clone().for_each(|axis| out[axis] += quantizer.codewords.row(code.into())[axis]);
            }
        }
    })
}
