//! Reads the labels and carried columns of a text.

use std::{ops::Range, sync::Arc};

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, LargeStringArray, PrimitiveArray,
    builder::LargeStringBuilder,
    types::{Float64Type, Int64Type},
};
use foldhash::HashSet;
use rayon::prelude::*;

use super::{
    cell,
    grammar::Grammar,
    pieces::{self, Piece},
    table::TextTable,
};
use crate::{
    error::Result,
    input::{budget::MemoryBudget, concatenate::concatenate},
    vectors::Faults,
};

/// Labels with at most this many distinct values count as classes, as they do in a picture.
const FEW_CLASSES: usize = 24;

impl<G: Grammar> TextTable<G> {
    /// Reads the first `rows` rows of `columns`. A column stays text unless all of it converts to numbers without loss,
    /// or to booleans.
    pub fn read_columns(
        &self,
        columns: &[usize],
        rows: usize,
        are_labels: bool,
        budget: &MemoryBudget,
    ) -> Result<Vec<ArrayRef>> {
        if columns.is_empty() {
            return Ok(vec![]);
        }
        let places = self.places(columns);
        // `gap` is the longest run of columns that are not wanted, which the grammar may skip.
        let mut edges: Vec<_> = columns.iter().map(|column| column + 1).chain([0, places.len() + 1]).collect();
        edges.sort_unstable();
        let gap = edges.windows(2).map(|pair| pair[0]..pair[1] - 1).max_by_key(Range::len).unwrap_or_default();
        let mut left = rows;
        // Each piece makes an array for each column, so a wide table needs pieces of many rows.
        let mut pieces = Vec::<Piece>::new();
        for piece in &self.pieces {
            let taken = piece.rows.min(left);
            if taken == 0 {
                break;
            }
            left -= taken;
            match pieces.last_mut() {
                Some(last) if last.rows < columns.len().min(256) => {
                    last.bytes.end = piece.bytes.end;
                    last.rows += taken;
                }
                _ => pieces.push(Piece { rows: taken, ..piece.clone() }),
            }
        }
        // JSON records need not share their keys, so the table may be far larger than the text.
        budget.take(pieces::rows(&pieces).saturating_mul(2 * columns.len() * size_of::<i64>()))?;
        let strings = |piece| {
            let (strings, faults) = self.read_strings(piece, &places, columns.len(), &gap);
            // The pieces and the column that joins them are both in memory for a while.
            budget.take(2 * strings.iter().map(|strings| strings.values().len()).sum::<usize>())?;
            Ok((strings, faults))
        };
        let mut read = pieces.par_iter().map(strings).collect::<Result<Vec<_>>>()?;
        if rows < self.entries[0].rows {
            // A read of only the first rows ignores bad ones and leaves them to the full read, which can count them
            // all.
            read.iter_mut().for_each(|(_, faults)| *faults = Faults::default());
        }
        let read = self.checked(read)?;

        let typed = |(place, &column): (usize, &usize)| {
            let strings: Vec<_> = read.iter().map(|piece| &piece[place]).collect();
            let pieces = self.entries[column].kind.is_number().then(|| self.typed(&strings, are_labels)).flatten();
            let pieces = pieces
                .unwrap_or_else(|| strings.iter().map(|&piece| vec![Arc::new(piece.clone()) as ArrayRef]).collect());
            Ok(concatenate(&pieces, 1)?.remove(0))
        };
        columns.par_iter().enumerate().map(typed).collect()
    }

    /// Reads the `count` columns that have a place in `places` from one piece, as text.
    fn read_strings(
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
                match cell.as_deref().map(str::from_utf8).transpose() {
                    Ok(text) => builder.append_option(text),
                    Err(_) => {
                        fault = Some("is not UTF-8: save the file in that encoding, or carry other columns".into());
                        builder.append_null();
                    }
                }
            }
            if let Some(fault) = fault {
                faults.add(record.start, || fault);
            }
        }
        (builders.iter_mut().map(LargeStringBuilder::finish).collect(), faults)
    }

    /// Converts the pieces of a column to whole numbers, floats or booleans, if all of its values are of one such type.
    /// Labels never become booleans, so that they keep their spelling.
    fn typed(&self, pieces: &[&LargeStringArray], are_labels: bool) -> Option<Vec<Vec<ArrayRef>>> {
        let floats = || {
            let floats = parsed::<Float64Type>(pieces, |text| self.float(text))?;
            (!self.are_codes(pieces, are_labels)).then_some(floats)
        };
        let booleans = || {
            let value = |text: Option<&str>| text.map_or(Some(None), |text| cell::boolean(text.as_bytes()).map(Some));
            let piece = |piece: &&LargeStringArray| piece.iter().map(value).collect::<Option<BooleanArray>>();
            pieces.iter().map(|strings| Some(vec![Arc::new(piece(strings)?) as ArrayRef])).collect()
        };
        parsed::<Int64Type>(pieces, integer).or_else(floats).or_else(|| (!are_labels).then(booleans)?)
    }

    /// Parses a float, unless that would lose something: digits of a long id, or the leading zeros of `007` and
    /// `008.45`.
    fn float(&self, text: &str) -> Option<f64> {
        if cell::is_integer(text.as_bytes()) && text != "-0" {
            return integer(text)
                .filter(|value| value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS)
                .map(|value| value as f64);
        }
        cell::number(text.as_bytes(), self.decimal_comma)
            .filter(|_| !matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]))
    }

    /// Returns whether decimals are codes, whose spelling matters. A program prints numbers either with a fixed number
    /// of decimals or without trailing zeros, so `1.1` beside `1.20` is a code. So are labels that have only a few
    /// distinct values and are spelled like `1.10` or `2E3`.
    fn are_codes(&self, pieces: &[&LargeStringArray], are_labels: bool) -> bool {
        let texts = || pieces.iter().flat_map(|piece| piece.iter().flatten());
        let decimals = || {
            texts()
                .filter_map(|text| Some(text.split_once(['.', ','])?.1))
                .filter(|rest| cell::is_integer(rest.as_bytes()))
        };
        let has_padding = decimals().any(|decimals| decimals.len() > 1 && decimals.ends_with('0'));
        let first = decimals().next().map(str::len);
        if has_padding && decimals().any(|decimals| Some(decimals.len()) != first) {
            return true;
        }
        // A program prints an exponent with its sign, so `2E3` was not printed from a number.
        let has_bare_exponent =
            |text: &str| text.split_once(['e', 'E']).is_some_and(|(_, power)| !power.starts_with(['+', '-']));
        let mut distinct = HashSet::default();
        are_labels
            && texts().all(|text| !distinct.insert(text) || distinct.len() <= FEW_CLASSES)
            && 2 * distinct.len() <= pieces.iter().map(|piece| piece.len()).sum()
            && (has_padding || distinct.into_iter().any(has_bare_exponent))
    }
}

/// Parses a whole number, unless a leading zero or plus marks it as a code, which must keep its spelling.
fn integer(text: &str) -> Option<i64> {
    text.parse().ok().filter(|_| text == "0" || !text.trim_start_matches('-').starts_with(['0', '+']))
}

/// Parses the pieces of a column as numbers, or returns `None` if a value is neither a number nor missing.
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
