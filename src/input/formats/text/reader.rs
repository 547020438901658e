//! Reads the vectors of a text whose layout is known.

use arrow_array::ArrayRef;
use arrow_buffer::Buffer;
use bytes::Bytes;
use rayon::prelude::*;

use super::{
    Grammar, cell, line_at,
    pieces::{self, Piece},
};
use crate::{
    error::Result,
    input::{
        block::Block,
        element::Element,
        faults::Faults,
        limits,
        source::{Entry, Kind, Source},
    },
};

pub struct Text<G> {
    pub format: &'static str,
    pub text: Bytes,
    pub grammar: G,
    /// Whether the decimal mark is a comma.
    pub comma: bool,
    pub pieces: Vec<Piece>,
    pub entries: Vec<Entry>,
}

/// Entries for columns with these names and kinds.
pub fn entries(columns: impl IntoIterator<Item = (String, Kind)>, pieces: &[Piece]) -> Vec<Entry> {
    let rows = pieces::rows(pieces);
    columns.into_iter().map(|(name, kind)| Entry { name, rows, kind, cost: size_of::<f32>() }).collect()
}

/// One row of the vectors while it is read.
struct Row {
    values: Vec<f64>,
    filled: usize,
    /// Whether every value so far, in this row and those before, could have been printed from an f32.
    single: bool,
    fault: Option<String>,
}

impl<G: Grammar> Text<G> {
    /// For each column, its place among `columns`.
    pub fn places(&self, columns: &[usize]) -> Vec<Option<usize>> {
        let mut places = vec![None; self.entries.len()];
        columns.iter().enumerate().for_each(|(place, &column)| places[column] = Some(place));
        places
    }

    /// Joins the pieces' results. Their faults are placed by byte offset.
    pub fn checked<T>(&self, pieces: Vec<(T, Faults<String>)>) -> Result<Vec<T>> {
        let mut faults = Faults::default();
        let results = pieces.into_iter().map(|(result, found)| (faults.append(found, 0), result).1).collect();
        faults.check_at(|offset| line_at(&self.text, offset)).map(|()| results)
    }

    /// Reads a piece as f32, or with `single` unset as f64. `None` if f32 turns out to be too little.
    fn block(
        &self,
        piece: &Piece,
        places: &[Option<usize>],
        width: usize,
        single: bool,
    ) -> Option<(Block, Faults<String>)> {
        // A value takes two bytes or more, which bounds the allocation if most rows are short.
        let capacity = (piece.rows * width).min(piece.bytes.len());
        let (mut singles, mut doubles) = (Vec::<f32>::new(), Vec::new());
        if single {
            singles.reserve_exact(capacity)
        } else {
            doubles.reserve_exact(capacity)
        }
        let mut faults = Faults::default();
        let mut row = Row { values: vec![0.0; width], filled: 0, single, fault: None };
        for record in piece.records(&self.grammar, &self.text) {
            row.filled = 0;
            let split = self.grammar.cells(&self.text[record.clone()], |column, cell| match places[column] {
                Some(_) if self.entries[column].kind.is_vector() => self.read_vector(column, cell, &mut row),
                Some(place) => self.read_number(column, cell, place, &mut row),
                None => {}
            });
            let short = || format!("has {} values, but the first rows have {width}", row.filled);
            if let Some(fault) = split.err().or(row.fault.take()).or_else(|| (row.filled != width).then(short)) {
                faults.add(record.start, || fault);
            } else if !single {
                doubles.extend_from_slice(&row.values);
            } else if row.single {
                singles.extend(row.values.iter().map(|&value| value as f32));
            } else {
                return None;
            }
        }
        let (bytes, element) =
            if single { (Buffer::from_vec(singles), Element::F32) } else { (Buffer::from_vec(doubles), Element::F64) };
        Some((Block::packed(bytes, element, width), faults))
    }

    #[inline]
    fn read_number(&self, column: usize, cell: &[u8], place: usize, row: &mut Row) {
        if let Some(count) = cell::small_count(cell) {
            (row.values[place], row.filled) = (count.into(), row.filled + 1);
            return;
        }
        if let Some(value) = cell::number(cell, self.comma) {
            return self.put(column, cell, Some(value), place, row);
        }
        let content = self.grammar.content(cell).unwrap_or_default();
        self.put(column, content.trim_ascii(), cell::number(content.trim_ascii(), self.comma), place, row);
    }

    fn read_vector(&self, column: usize, cell: &[u8], row: &mut Row) {
        for (item, value) in cell::items(&self.grammar.content(cell).unwrap_or_default()) {
            self.put(column, item, value, row.filled, row);
        }
    }

    #[inline]
    fn put(&self, column: usize, text: &[u8], value: Option<f64>, place: usize, row: &mut Row) {
        row.filled += 1;
        match (value, row.values.get_mut(place)) {
            (Some(value), Some(out)) if value.is_finite() => {
                *out = value;
                row.single = row.single && cell::fits_f32(text, value);
            }
            (Some(value), None) if value.is_finite() => {}
            _ => _ = row.fault.get_or_insert_with(|| self.not_a_number(column, text)),
        }
    }

    #[cold]
    fn not_a_number(&self, column: usize, text: &[u8]) -> String {
        let name = &self.entries[column].name;
        match text {
            b"" => format!("has no value in `{name}`"),
            b"..." => {
                format!("has `...` in `{name}`: the vector was shortened for printing, so save it again after tolist()")
            }
            _ => {
                let example = if self.comma { "-1234,5" } else { "-1234.5" };
                format!("has {} in `{name}`, which is not a finite number written like {example}", cell::shown(text))
            }
        }
    }
}

impl<G: Grammar> Source for Text<G> {
    fn format(&self) -> String {
        format!("{}{}", self.format, if self.comma { " with decimal commas" } else { "" })
    }

    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn is_table(&self) -> bool {
        true
    }

    /// The vectors are f32 if all of them could have been printed from f32, and else f64.
    fn blocks(&self, columns: &[usize]) -> Result<Vec<Block>> {
        let places = self.places(columns);
        let width = columns.iter().map(|&column| self.entries[column].kind.width()).sum();
        let read = |single| -> Option<Vec<_>> {
            let block = |piece| self.block(piece, &places, width, single);
            self.pieces.par_iter().map(block).collect()
        };
        self.checked(read(true).or_else(|| read(false)).expect("f64 holds every value"))
    }

    fn columns(&self, columns: &[usize], rows: usize) -> Result<Vec<ArrayRef>> {
        let rows = self.entries.first().map_or(0, |entry| entry.rows.min(rows));
        // JSON records need not share their keys, so the table may be far larger than the text.
        limits::check_expansion(rows.saturating_mul(columns.len() * size_of::<u64>()), self.text.len())?;
        self.read_columns(columns, rows)
    }
}
