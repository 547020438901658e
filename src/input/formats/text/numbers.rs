//! Reads cells of text into rows of numbers.

use arrow_buffer::Buffer;

use super::cell;
use crate::{
    input::formats::spark,
    vectors::{Block, Element, Faults},
};

/// Builds a block of vectors one cell at a time. Each `column` argument is the name to use in an error.
pub struct BlockBuilder {
    /// Whether the block holds f32 and not f64.
    as_f32: bool,
    decimal_comma: bool,
    singles: Vec<f32>,
    doubles: Vec<f64>,
    faults: Faults<String>,
    /// The values of the row that is being read.
    row: Vec<f64>,
    /// How many values that row has had so far.
    filled: usize,
    row_fault: Option<String>,
    /// Whether every value so far could have been printed from an f32.
    fits_f32: bool,
}

impl BlockBuilder {
    /// Returns a builder of rows of `width` values, with room for `capacity` values in all.
    pub fn new(width: usize, capacity: usize, as_f32: bool, decimal_comma: bool) -> Self {
        let (singles, doubles) =
            if as_f32 { (Vec::with_capacity(capacity), vec![]) } else { (vec![], Vec::with_capacity(capacity)) };
        let row = vec![0.0; width];
        Self {
            as_f32,
            decimal_comma,
            singles,
            doubles,
            faults: Faults::default(),
            row,
            filled: 0,
            row_fault: None,
            fits_f32: as_f32,
        }
    }

    /// Reads a cell that is a plain number into its `place` in the row. Returns false for anything else, such as a
    /// quoted number.
    #[inline(always)]
    pub fn try_number(&mut self, column: &str, cell: &[u8], place: usize) -> bool {
        if let Some(count) = cell::small_integer(cell) {
            self.row[place] = count.into();
            self.filled += 1;
            return true;
        }
        let Some(value) = cell::number(cell, self.decimal_comma) else { return false };
        self.put(column, cell, Some(value), place);
        true
    }

    /// Reads a cell's content, which should be a number or a boolean.
    pub fn number(&mut self, column: &str, content: &[u8], place: usize) {
        let value = cell::number(content, self.decimal_comma).or_else(|| cell::boolean(content).map(f64::from));
        self.put(column, content, value, place);
    }

    /// Reads a cell's content, which should be a whole vector.
    pub fn vector(&mut self, column: &str, content: &[u8]) {
        if cell::is_bits(content) {
            content.chunks(1).for_each(|bit| self.put(column, bit, Some(f64::from(bit[0] - b'0')), self.filled));
        } else if let Some(vector) = spark::SparkVector::parse(content) {
            match vector.dense() {
                Some(values) => {
                    for value in values {
                        let text = if value == 0.0 { String::new() } else { value.to_string() };
                        self.put(column, text.as_bytes(), Some(value), self.filled);
                    }
                }
                None => self.put(column, content, None, self.filled),
            }
        } else {
            cell::items(content).for_each(|(item, value)| self.put(column, item, value, self.filled));
        }
    }

    /// Ends a row, which errors name by `position`. Returns false if the block is f32 and a value has turned out to
    /// need f64.
    #[inline]
    pub fn end_row(&mut self, position: usize, fault: Option<String>) -> bool {
        let filled = std::mem::take(&mut self.filled);
        let width = self.row.len();
        let short = || format!("has {filled} values, but the first rows have {width}");
        match fault.or(self.row_fault.take()).or_else(|| (filled != width).then(short)) {
            Some(fault) => self.faults.add(position, || fault),
            None if !self.as_f32 => self.doubles.extend_from_slice(&self.row),
            None if self.fits_f32 => self.singles.extend(self.row.iter().map(|&value| value as f32)),
            None => return false,
        }
        true
    }

    /// Returns the block and its bad rows. The block is valid only if there are none.
    pub fn finish(self) -> (Block, Faults<String>) {
        let (bytes, element) = if self.as_f32 {
            (Buffer::from_vec(self.singles), Element::F32)
        } else {
            (Buffer::from_vec(self.doubles), Element::F64)
        };
        (Block::packed(bytes, element, self.row.len()), self.faults)
    }

    /// Stores the `value` of `text` at `place`, or records a fault if there is none or it is not finite. A value beyond
    /// the end of the row is only counted.
    #[inline(always)]
    fn put(&mut self, column: &str, text: &[u8], value: Option<f64>, place: usize) {
        self.filled += 1;
        match (value, self.row.get_mut(place)) {
            (Some(value), Some(out)) if value.is_finite() => {
                *out = value;
                self.fits_f32 = self.fits_f32 && cell::fits_f32(text, value);
            }
            (Some(value), None) if value.is_finite() => {}
            _ => _ = self.row_fault.get_or_insert_with(|| not_a_number(column, text, self.decimal_comma)),
        }
    }
}

#[cold]
fn not_a_number(column: &str, text: &[u8], decimal_comma: bool) -> String {
    match text {
        b"" => format!("has no value in `{column}`"),
        b"..." => {
            format!("has `...` in `{column}`: the vector was shortened for printing, so save it again after tolist()")
        }
        _ => {
            let example = if decimal_comma { "-1234,5" } else { "-1234.5" };
            format!("has {} in `{column}`, which is not a finite number written like {example}", cell::shown(text))
        }
    }
}
