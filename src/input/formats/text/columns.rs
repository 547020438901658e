//! Reads the labels and carried columns of a text.

use std::{ops::Range, sync::Arc};

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, LargeStringArray, PrimitiveArray,
    builder::LargeStringBuilder,
    types::{Float64Type, Int64Type},
};
use rayon::prelude::*;

use super::{Grammar, cell, pieces::Piece, reader::Text};
use crate::{
    error::Result,
    input::{concatenate::concatenate, faults::Faults},
};

impl<G: Grammar> Text<G> {
    /// Reads the first `rows` rows. A column stays text unless all of it is numbers.
    pub fn read_columns(&self, columns: &[usize], rows: usize) -> Result<Vec<ArrayRef>> {
        if columns.is_empty() {
            return Ok(vec![]);
        }
        let places = self.places(columns);
        let mut edges: Vec<_> = columns.iter().map(|column| column + 1).chain([0, places.len() + 1]).collect();
        edges.sort_unstable();
        let gap = edges.windows(2).map(|pair| pair[0]..pair[1] - 1).max_by_key(Range::len).unwrap_or_default();
        let mut left = rows;
        let shorten = |piece: &Piece| {
            let rows = piece.rows.min(left);
            left -= rows;
            (rows > 0).then(|| Piece { rows, ..piece.clone() })
        };
        let pieces: Vec<_> = self.pieces.iter().map_while(shorten).collect();
        let mut read: Vec<_> =
            pieces.par_iter().map(|piece| self.strings(piece, &places, columns.len(), &gap)).collect();
        if rows < self.entries[0].rows {
            // A look at the first rows leaves bad ones to the full reading, which can count them.
            read.iter_mut().for_each(|(_, faults)| *faults = Faults::default());
        }
        let read = self.checked(read)?;

        let typed = |(place, &column): (usize, &usize)| {
            let strings: Vec<_> = read.iter().map(|piece| &piece[place]).collect();
            let numeric = self.entries[column].kind.is_number();
            let numbers = || {
                parsed::<Int64Type>(&strings, integer)
                    .or_else(|| parsed::<Float64Type>(&strings, |text| self.float(text)))
            };
            let pieces = numeric.then(numbers).flatten();
            let pieces = pieces
                .unwrap_or_else(|| strings.iter().map(|&piece| vec![Arc::new(piece.clone()) as ArrayRef]).collect());
            Ok(concatenate(&pieces, 1)?.remove(0))
        };
        columns.par_iter().enumerate().map(typed).collect()
    }

    fn strings(
        &self,
        piece: &Piece,
        places: &[Option<usize>],
        count: usize,
        gap: &Range<usize>,
    ) -> (Vec<LargeStringArray>, Faults<String>) {
        let mut builders: Vec<_> = (0..count).map(|_| LargeStringBuilder::with_capacity(piece.rows, 0)).collect();
        let mut cells = vec![None; count];
        let mut faults = Faults::default();
        for record in piece.records(&self.grammar, &self.text) {
            let split = self.grammar.cells_around(&self.text[record.clone()], gap, |column, cell| {
                if let Some(place) = places[column] {
                    cells[place] = self.grammar.content(cell);
                }
            });
            let mut fault = split.err();
            for (builder, cell) in builders.iter_mut().zip(&mut cells) {
                let cell = cell.take();
                let text = cell.as_deref().map(str::from_utf8).transpose().unwrap_or_else(|_| {
                    fault = Some("is not UTF-8: save the file in that encoding, or carry other columns".into());
                    None
                });
                builder.append_option(text);
            }
            if let Some(fault) = fault {
                faults.add(record.start, || fault);
            }
        }
        (builders.iter_mut().map(LargeStringBuilder::finish).collect(), faults)
    }

    /// Whole numbers that f64 would change, such as long ids and `007`, are not floats.
    fn float(&self, text: &str) -> Option<f64> {
        if cell::is_integer(text.as_bytes()) {
            return integer(text)
                .filter(|value| value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS)
                .map(|value| value as f64);
        }
        cell::number(text.as_bytes(), self.comma)
    }
}

/// A leading zero or plus marks a code, which must keep it.
fn integer(text: &str) -> Option<i64> {
    text.parse().ok().filter(|_| text.len() == 1 || !text.starts_with(['0', '+']))
}

/// The pieces of a column as numbers, if every value is one or is missing.
fn parsed<T: ArrowPrimitiveType>(
    pieces: &[&LargeStringArray],
    parse: impl Fn(&str) -> Option<T::Native> + Sync,
) -> Option<Vec<Vec<ArrayRef>>> {
    let value = |text: Option<&str>| match text {
        Some(text) if !cell::is_missing(text.as_bytes()) && !text.eq_ignore_ascii_case("nan") => parse(text).map(Some),
        _ => Some(None),
    };
    let piece = |piece: &&LargeStringArray| piece.iter().map(value).collect::<Option<PrimitiveArray<T>>>();
    pieces.par_iter().map(|strings| Some(vec![Arc::new(piece(strings)?) as ArrayRef])).collect()
}
