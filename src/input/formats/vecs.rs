//! The formats of nearest-neighbour benchmarks: fvecs, ivecs and bvecs, and fbin with its variants for other types.

use bytes::Bytes;
use rayon::prelude::*;

use super::{
    arrays::{ArrayForm, ArrayValues, NamedArrays, default_array_name},
    options::ReadOptions,
};
use crate::{
    error::{Result, invalid},
    input::{format_reader::FormatReader, limits},
    vectors::{Block, Element, Faults, check_shape},
};

/// Opens a file in which each row is its length as a 32-bit integer and then its values.
pub fn open_vecs(bytes: Bytes, element: Element, format: &str, options: ReadOptions) -> Result<Box<dyn FormatReader>> {
    let width = count_at(&bytes, 0)?;
    let stride = 4 + width * element.size();
    let rows = bytes.len() / stride;
    let mut arrays = NamedArrays::new(format);
    if options.labels.is_some() && bytes.len() == stride {
        // AtSNE keeps all its labels in one row.
        arrays.add_in_place(default_array_name(options), &[width], element, bytes.slice(4..));
        return Ok(Box::new(arrays));
    }
    if !bytes.len().is_multiple_of(stride) {
        check_lengths(&bytes, element, width)?;
        return Err(invalid!("it is truncated: row {rows} (counting from 0) stops short of its {width} values"));
    }
    arrays.add(default_array_name(options), &[rows, width], ArrayForm::InPlace(element), move || {
        if !bytes.par_chunks(stride).with_min_len(1024).all(|row| row[..4] == bytes[..4]) {
            check_lengths(&bytes, element, width)?;
        }
        Ok(ArrayValues::Numbers(vec![Block { bytes: bytes.slice(4..).into(), element, rows, width, stride }]))
    });
    Ok(Box::new(arrays))
}

/// Walks from row to row, and fails if any has a length other than `width`.
fn check_lengths(bytes: &[u8], element: Element, width: usize) -> Result<()> {
    let mut faults = Faults::default();
    let (mut row, mut at) = (0, 0);
    while let Ok(length) = count_at(bytes, at) {
        if length != width {
            faults.add(row, || format!("has {length} values, but row 0 has {width}"));
        }
        row += 1;
        at += 4 + length * element.size();
    }
    faults.check()
}

/// Opens a file that has the number of rows and the dimension as 32-bit integers, and then all the values.
pub fn open_bin(bytes: Bytes, element: Element, format: &str, options: ReadOptions) -> Result<Box<dyn FormatReader>> {
    let rows = count_at(&bytes, 0)?;
    let width = count_at(&bytes, 4)?;
    limits::check_size(&[rows, width, element.size()], bytes.len() - 8)?;
    check_shape(rows, width)?;
    let mut arrays = NamedArrays::new(format);
    arrays.add_in_place(default_array_name(options), &[rows, width], element, bytes.slice(8..));
    Ok(Box::new(arrays))
}

fn count_at(bytes: &[u8], at: usize) -> Result<usize> {
    let count =
        bytes.get(at..).and_then(<[u8]>::first_chunk).ok_or_else(|| invalid!("it is truncated within its header"))?;
    Ok(u32::from_le_bytes(*count) as usize)
}
