//! The input's vectors, read a row at a time.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    Shape,
    block::{BLOCK_VALUES, Block},
    element::{Element, narrow},
    faults::Faults,
};
use crate::{error::Result, mapped::release_pages, matrix::Matrix};

/// The vectors are hashed in pieces of about this many values, which fit a core's cache, and then the pieces' hashes
/// are hashed. Changing this number changes the hash of every input.
const PIECE_VALUES: usize = 1 << 16;

/// Rows of numbers. They keep their original number type and, where the format allows, stay in the mapped file.
#[derive(Clone, Debug)]
pub struct Vectors {
    blocks: Vec<Block>,
    /// The number of the first row of each block.
    starts: Vec<usize>,
    shape: Shape,
}

impl Vectors {
    pub fn new(mut blocks: Vec<Block>, dimension: usize) -> Self {
        blocks.retain(|block| block.rows > 0);
        let mut rows = 0;
        let mut starts = Vec::with_capacity(blocks.len());
        for block in &blocks {
            assert_eq!(block.width, dimension, "readers check the width");
            starts.push(rows);
            rows += block.rows;
        }
        Self { blocks, starts, shape: Shape { rows, dimension } }
    }

    /// Builds vectors of this `shape` on all cores. `fill(row, out)` writes the values of one row.
    pub fn build(shape: Shape, fill: impl Fn(usize, &mut [f64]) + Sync) -> Self {
        let step = BLOCK_VALUES.div_ceil(shape.dimension);
        let block = |first: usize| {
            let mut values = vec![0.0; step.min(shape.rows - first) * shape.dimension];
            (first..).zip(values.chunks_mut(shape.dimension)).for_each(|(row, out)| fill(row, out));
            Block::packed(values.into(), Element::F64, shape.dimension).narrowed_if_exact()
        };
        Self::new((0..shape.rows).into_par_iter().step_by(step).map(block).collect(), shape.dimension)
    }

    /// Copies the given rows, in the order given.
    pub fn take(&self, rows: &[u32]) -> Self {
        Self::build(Shape { rows: rows.len(), ..self.shape }, |row, out| self.read(rows[row] as usize, out))
    }

    /// Copies all rows, rounded to f32.
    pub fn to_f32(&self) -> Matrix<f32> {
        let Shape { rows, dimension } = self.shape;
        let mut values = vec![0.0; rows * dimension];
        let step = PIECE_VALUES.div_ceil(dimension);
        values.par_chunks_mut(step * dimension).enumerate().for_each(|(piece, out)| {
            let (block, first) = self.locate(piece * step);
            if let Some(bytes) = block.packed_f32(first..first + out.len() / dimension) {
                return bytemuck::cast_slice_mut(out).copy_from_slice(bytes);
            }
            let mut wide = vec![0.0; dimension];
            for (row, out) in (piece * step..).zip(out.chunks_mut(dimension)) {
                self.read(row, &mut wide);
                out.iter_mut().zip(&wide).for_each(|(out, &value)| *out = value as f32);
            }
        });
        Matrix::new(values, dimension)
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Widens a row into `out`, whose length is the dimension. Integers up to 2⁵³ stay exact.
    #[inline]
    pub fn read(&self, row: usize, out: &mut [f64]) {
        let (block, row) = self.locate(row);
        block.element.widen(block.row(row), out);
    }

    /// Prefetches the start of a row into the CPU cache. Doing so for many rows before reading any overlaps the misses.
    #[inline]
    pub fn fetch(&self, row: usize) {
        let (block, row) = self.locate(row);
        std::hint::black_box(block.row(row).iter().step_by(64).take(8).fold(0, |any, byte| any | byte));
    }

    /// Tells that the rows will not be read again, although their file may stay open.
    pub fn release_pages(&self) {
        self.blocks.iter().for_each(|block| release_pages(&block.bytes));
    }

    /// Returns the block that holds a row, and the row's number within that block.
    #[inline]
    fn locate(&self, row: usize) -> (&Block, usize) {
        let index = self.starts.partition_point(|&start| start <= row) - 1;
        (&self.blocks[index], row - self.starts[index])
    }

    /// Fails if any value is NaN or infinite.
    pub fn check(&self) -> Result<()> {
        self.checked_digests(|_| ()).map(drop)
    }

    /// Hashes the shape and the values, and fails if any value is NaN or infinite. Equal values give an equal hash in
    /// any format and number type.
    pub fn checked_hash(&self) -> Result<blake3::Hash> {
        let mut hasher = blake3::Hasher::new_derive_key("qvis vectors 1");
        hasher.update(bytemuck::bytes_of(&[self.shape.rows as u64, self.shape.dimension as u64]));
        for hash in self.checked_digests(blake3::hash)? {
            hasher.update(hash.as_bytes());
        }
        Ok(hasher.finalize())
    }

    /// Hashes the shape and the values, which need not be finite.
    pub fn unchecked_hash(&self) -> blake3::Hash {
        let Shape { rows, dimension } = self.shape;
        let step = PIECE_VALUES.div_ceil(dimension);
        let piece = |first: usize| {
            let mut values = vec![0.0; step.min(rows - first) * dimension];
            (first..).zip(values.chunks_mut(dimension)).for_each(|(row, out)| self.read(row, out));
            *blake3::hash(bytemuck::cast_slice(&values)).as_bytes()
        };
        let pieces: Vec<_> = (0..rows).into_par_iter().step_by(step).map(piece).collect();
        blake3::Hasher::new().update(&dimension.to_le_bytes()).update(pieces.as_flattened()).finalize()
    }

    /// Checks that each piece is finite, and passes its canonical bytes to `digest` while they are still in the cache.
    fn checked_digests<T: Send>(&self, digest: impl Fn(&[u8]) -> T + Sync) -> Result<Vec<T>> {
        let Shape { rows, dimension } = self.shape;
        let step = PIECE_VALUES.div_ceil(dimension);
        let pieces = (0..rows).into_par_iter().step_by(step).map_init(Scratch::default, |scratch, first| {
            let rows = first..rows.min(first + step);
            self.canonical_bytes(rows.clone(), scratch).map(&digest).ok_or_else(|| self.non_finite_rows(rows))
        });
        let mut faults = Faults::default();
        let mut digests = vec![];
        for piece in pieces.collect::<Vec<_>>() {
            match piece {
                Ok(digest) => digests.push(digest),
                Err(found) => faults.append(found, 0),
            }
        }
        faults.check().map(|()| digests)
    }

    /// Returns the rows as f32 if that holds them exactly, and otherwise as f64, so that the bytes do not depend on the
    /// stored type. Returns `None` if a value is not finite.
    fn canonical_bytes<'a>(&'a self, rows: Range<usize>, scratch: &'a mut Scratch) -> Option<&'a [u8]> {
        let Scratch { singles, doubles } = scratch;
        let dimension = self.shape.dimension;
        let (block, first) = self.locate(rows.start);
        if let Some(bytes) = block.packed_f32(first..first + rows.len()) {
            return if_finite(bytes);
        }

        singles.resize(rows.len() * dimension, 0.0);
        doubles.resize(rows.len() * dimension, 0.0);
        let exact = rows.clone().zip(singles.chunks_mut(dimension)).all(|(row, out)| {
            let (block, row) = self.locate(row);
            if block.element == Element::F32 {
                bytemuck::cast_slice_mut(out).copy_from_slice(block.row(row));
                return true;
            }
            block.element.widen(block.row(row), &mut doubles[..dimension]);
            narrow(&doubles[..dimension], out)
        });
        if exact {
            return if_finite(bytemuck::cast_slice(singles));
        }

        rows.zip(doubles.chunks_mut(dimension)).for_each(|(row, out)| self.read(row, out));
        let finite = doubles.iter().fold(true, |finite, value| finite & value.is_finite());
        finite.then_some(bytemuck::cast_slice(doubles))
    }

    fn non_finite_rows(&self, rows: Range<usize>) -> Faults<String> {
        let mut faults = Faults::default();
        let mut values = vec![0.0; self.shape.dimension];
        for row in rows {
            self.read(row, &mut values);
            if let Some(column) = values.iter().position(|value| !value.is_finite()) {
                faults.add(row, || format!("has {} in dimension {column}", values[column]));
            }
        }
        faults
    }
}

/// Buffers that one thread reuses from piece to piece.
#[derive(Default)]
struct Scratch {
    singles: Vec<f32>,
    doubles: Vec<f64>,
}

/// Returns `bytes` if all the f32 values in them are finite.
fn if_finite(bytes: &[u8]) -> Option<&[u8]> {
    const EXPONENT: u32 = 0x7f80_0000;
    // Adding 1 to an exponent of all ones, which marks NaN and infinity, carries into the sign bit.
    let carries = bytes.as_chunks().0.iter().fold(0, |all, &b| all | ((u32::from_le_bytes(b) & EXPONENT) + (1 << 23)));
    (carries >> 31 == 0).then_some(bytes)
}

impl From<Matrix<f32>> for Vectors {
    fn from(matrix: Matrix<f32>) -> Self {
        Self::new(vec![Block::packed(matrix.values().inner().clone(), Element::F32, matrix.width())], matrix.width())
    }
}
