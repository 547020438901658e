//! Blocks, which are runs of consecutive rows kept in the number type that their file stores.

use arrow_buffer::Buffer;
use bytes::Bytes;
use memmap2::MmapMut;
use rayon::prelude::*;

use super::element::{Element, narrow};

/// Calls a function whose const parameter is the size of one value in bytes, with the size of `$element`.
macro_rules! by_element_size {
    ($element:expr, $function:ident($($argument:expr),*)) => {
        match $element.size() {
            1 => $function::<1>($($argument),*),
            2 => $function::<2>($($argument),*),
            4 => $function::<4>($($argument),*),
            _ => $function::<8>($($argument),*),
        }
    };
}

pub(crate) use by_element_size;

/// A reader that has to decode or rearrange its rows puts about this many values in each block.
pub const BLOCK_VALUES: usize = 1 << 18;

/// Rows of `width` values each, which begin `stride` bytes apart. The bytes may be part of a memory-mapped file.
#[derive(Clone, Debug)]
pub struct Block {
    pub bytes: Buffer,
    pub element: Element,
    pub rows: usize,
    pub width: usize,
    pub stride: usize,
}

impl Block {
    /// Wraps `bytes` as rows that have no padding between them.
    pub fn packed(bytes: Buffer, element: Element, width: usize) -> Self {
        let stride = width * element.size();
        Self { rows: bytes.len() / stride, bytes, element, width, stride }
    }

    pub fn zeros(element: Element, rows: usize, width: usize) -> Self {
        Self::packed(vec![0u8; rows * width * element.size()].into(), element, width)
    }

    /// Transposes `columns`, which must be equally long, into rows.
    pub fn interleaved(columns: &[&[u8]], element: Element) -> Self {
        Self::packed(by_element_size!(element, interleave(columns)).into(), element, columns.len())
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[u8] {
        &self.bytes[row * self.stride..][..self.width * self.element.size()]
    }

    /// Returns the bytes of `rows` if the block has all of them and stores them as f32 without padding.
    pub fn packed_f32(&self, rows: std::ops::Range<usize>) -> Option<&[u8]> {
        let is_packed = self.element == Element::F32 && self.stride == size_of::<f32>() * self.width;
        (is_packed && rows.end <= self.rows).then(|| &self.bytes[rows.start * self.stride..rows.end * self.stride])
    }

    /// Copies the rows, leaving out any padding between them.
    pub fn to_vec(&self) -> Vec<u8> {
        (0..self.rows).map(|row| self.row(row)).collect::<Vec<_>>().concat()
    }

    /// Converts big-endian values to little-endian ones.
    pub fn byte_swapped(self) -> Self {
        fn swap<const N: usize>(bytes: &mut [u8]) {
            bytes.as_chunks_mut::<N>().0.iter_mut().for_each(|value| value.reverse());
        }
        let mut bytes = self.to_vec();
        by_element_size!(self.element, swap(&mut bytes));
        Self::packed(bytes.into(), self.element, self.width)
    }

    /// Overwrites this block's columns from `column` on with `values`. If the two blocks differ in number type, both
    /// are widened to f64 first.
    pub fn pasted(self, values: Self, column: usize) -> Self {
        if self.element != values.element {
            return self.widened().pasted(values.widened(), column).narrowed_if_exact();
        }
        let mut bytes = self.bytes.into_mutable().unwrap_or_else(|shared| shared.to_vec().into());
        for (row, out) in bytes.as_slice_mut().chunks_mut(self.stride).enumerate() {
            let row = values.row(row);
            out[column * self.element.size()..][..row.len()].copy_from_slice(row);
        }
        Self { bytes: bytes.into(), ..self }
    }

    fn widened(self) -> Self {
        if self.element == Element::F64 {
            return self;
        }
        let mut wide = vec![0.0; self.rows * self.width];
        wide.chunks_mut(self.width).enumerate().for_each(|(row, out)| self.element.widen(self.row(row), out));
        Self::packed(Buffer::from_vec(wide), Element::F64, self.width)
    }

    /// Converts a block of 64-bit values to f32 if that changes none of them, which halves its memory. Embeddings that
    /// passed through Python lists are usually such values.
    pub fn narrowed_if_exact(self) -> Self {
        if self.element.size() < 8 {
            return self;
        }
        let mut wide = vec![0.0; self.width];
        let mut singles = vec![0.0; self.rows * self.width];
        let exact = singles.chunks_mut(self.width).enumerate().all(|(row, out)| {
            self.element.widen(self.row(row), &mut wide);
            narrow(&wide, out)
        });
        if exact { Self::packed(Buffer::from_vec(singles), Element::F32, self.width) } else { self }
    }
}

/// Transposes an array of this `shape`, whose `data` is in Fortran order (the first axis varies fastest), into rows.
/// Reading it in place would cost a cache miss for every value on every pass. `finish` is applied to each block while
/// the block is still in the CPU cache.
pub fn from_fortran(
    data: &[u8],
    shape: &[usize],
    element: Element,
    finish: impl Fn(Block) -> Block + Sync,
) -> Vec<Block> {
    // `order[i]` is the stored column that holds value `i` of a row, when the row is flattened in C order.
    let mut order = vec![0];
    let mut stride = 1;
    for &length in &shape[1..] {
        order = order.iter().flat_map(|base| (0..length).map(move |index| base + index * stride)).collect();
        stride *= length;
    }
    let rows = shape[0];
    let size = element.size();
    build_in_spans(rows, order.len(), |first, count| {
        let columns = order.iter().map(|column| &data[(column * rows + first) * size..][..count * size]);
        finish(Block::interleaved(&Vec::from_iter(columns), element))
    })
}

/// Calls `block(first_row, row_count)` on all cores, and consolidates each span of 16 results into a larger block.
pub fn build_in_spans(rows: usize, width: usize, block: impl Fn(usize, usize) -> Block + Sync) -> Vec<Block> {
    let step = BLOCK_VALUES.div_ceil(width);
    let span = |first: usize| {
        let end = rows.min(first + 16 * step);
        consolidate((first..end).step_by(step).map(|first| block(first, step.min(end - first))), end - first)
    };
    (0..rows).into_par_iter().step_by(16 * step).flat_map_iter(span).collect()
}

/// Copies packed blocks, which have `rows` rows in all, into one block of huge pages as they are decoded, because
/// faulting in small pages takes longer than decoding plain values does. The first block of another number type, and
/// all blocks after it, are returned as they are.
pub fn consolidate(blocks: impl Iterator<Item = Block>, rows: usize) -> Vec<Block> {
    let mut blocks = blocks.peekable();
    let Some(&Block { element, width, stride, .. }) = blocks.peek() else { return vec![] };
    let Ok(mut pages) = MmapMut::map_anon(rows * stride) else { return blocks.collect() };
    // Huge pages only add speed, so a refusal is ignored.
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    let mut filled = 0;
    while let Some(block) = blocks.next_if(|block| block.element == element) {
        pages[filled..][..block.bytes.len()].copy_from_slice(&block.bytes);
        filled += block.bytes.len();
    }
    let joined = Block::packed(Bytes::from_owner(pages).slice(..filled).into(), element, width);
    [joined].into_iter().chain(blocks).collect()
}

fn interleave<const N: usize>(columns: &[&[u8]]) -> Vec<u8> {
    // A tile of this many rows stays in the cache while every column is written into it.
    const TILE: usize = 32;
    let width = columns.len();
    let mut bytes = vec![0; width * columns[0].len()];
    for (tile, out) in bytes.as_chunks_mut::<N>().0.chunks_mut(TILE * width).enumerate() {
        for (index, column) in columns.iter().enumerate() {
            let values = &column.as_chunks::<N>().0[tile * TILE..];
            out.chunks_exact_mut(width).zip(values).for_each(|(row, &value)| row[index] = value);
        }
    }
    bytes
}
