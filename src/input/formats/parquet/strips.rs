//! Transposes one row group's numeric columns into rows, a strip of adjacent columns at a time.
//!
//! A column's reader keeps its dictionary, which writers let grow to 1 MiB. With all the columns open
//! at once, those would take as much memory as the rows do.

use arrow_array::ArrayRef;
use rayon::prelude::*;

use crate::{
    error::Result,
    input::formats::{arrow_rows::interleave, columnar::BatchSink},
    vectors::Block,
};

/// With this many strips, the dictionaries add at most a quarter, and a strip still has columns for many cores.
const STRIPS: usize = 4;
/// A table with at most this many columns, such as a map, is read as one strip.
const MIN_STRIP_WIDTH: usize = 3;

/// Returns `columns` as blocks of `step` rows, or `None` if a value is null or the file is damaged. `read` passes the
/// columns of a strip to a sink, in batches whose size is a multiple of `step`.
pub fn blocks(
    columns: &[usize],
    step: usize,
    read: impl Fn(&[usize], &mut BatchSink) -> Result<()>,
) -> Option<Vec<Block>> {
    let mut blocks = Vec::<Block>::new();
    let width = columns.len().div_ceil(STRIPS).max(MIN_STRIP_WIDTH);
    for (number, strip) in columns.chunks(width).enumerate() {
        // The first strip allocates the blocks at their full width, and each later one fills in its columns.
        let mut unfilled = std::mem::take(&mut blocks).into_iter();
        let mut sound = true;
        let mut fill = |arrays: Vec<ArrayRef>| {
            let rows = arrays[0].len();
            let places: Vec<_> = (0..rows).step_by(step).map(|first| (first, unfilled.next())).collect();
            let paste = |(first, block): (usize, Option<Block>)| {
                let arrays: Vec<_> = arrays.iter().map(|array| array.slice(first, step.min(rows - first))).collect();
                let values = interleave(&arrays).ok()?.narrowed_if_exact();
                if values.width == columns.len() {
                    return Some(values);
                }
                let block = if number == 0 { Block::zeros(values.element, values.rows, columns.len()) } else { block? };
                (block.rows == values.rows).then(|| block.pasted(values, number * width))
            };
            let has_nulls = arrays.iter().any(|array| array.null_count() > 0);
            let filled = if has_nulls { None } else { places.into_par_iter().map(paste).collect::<Option<Vec<_>>>() };
            sound = filled.is_some();
            blocks.extend(filled.unwrap_or_default());
            Ok(sound)
        };
        read(strip, &mut fill).ok()?;
        if !sound || unfilled.next().is_some() {
            return None;
        }
    }
    Some(blocks)
}
