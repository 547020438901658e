//! Reads the vectors of a text whose layout is known.

use arrow_array::ArrayRef;
use bytes::Bytes;
use foldhash::HashMap;
use rayon::prelude::*;

use super::{
    Grammar,
    cell::{
        Cell, {self},
    },
    line_at,
    numbers::Rows,
    pieces::{
        Piece, {self},
    },
};
use crate::{
    error::Result,
    input::{
        budget::Budget,
        source::{Entry, EntryKind, FormatReader},
    },
    vectors::{Block, Faults},
};

pub struct Text<G> {
    pub format: &'static str,
    pub text: Bytes,
    pub grammar: G,
    /// Whether the decimal mark is a comma.
    pub comma: bool,
    pub pieces: Vec<Piece>,
    pub entries: Vec<Entry>,
    /// How many rows of empty cells lie above or below the table.
    pub empty_rows: usize,
    /// Whether the text is not the file's own, so that its line numbers would mean nothing to the user.
    pub is_rewritten: bool,
}

impl<G: Grammar> Text<G> {
    /// The `columns` get their number of rows from the `pieces`.
    pub fn new(format: &'static str, text: Bytes, grammar: G, pieces: Vec<Piece>, columns: Vec<Entry>) -> Self {
        let rows = pieces::rows(&pieces);
        let entries = columns.into_iter().map(|entry| Entry { rows, cost: size_of::<f32>(), ..entry }).collect();
        Self { format, text, grammar, comma: false, pieces, entries, empty_rows: 0, is_rewritten: false }
    }

    /// Finds the kind of each column that `is_unseen` in the first rows, from the first values that it has anywhere.
    pub fn judge_unseen_columns(&mut self, is_unseen: impl Fn(usize) -> bool) {
        let unseen = Vec::from_iter((0..self.entries.len()).filter(|&column| is_unseen(column)));
        if unseen.is_empty() {
            return;
        }
        let places = self.places(&unseen);
        let first_cells = |piece: &Piece| {
            let mut found = HashMap::<usize, Cell>::default();
            for record in piece.records(&self.grammar, &self.text) {
                // A bad record is reported when the columns are read.
                _ = self.grammar.cells(&self.text[record], |column, raw| {
                    if places[column].is_some() && !found.contains_key(&column) {
                        let cell = Cell::of(&self.grammar, raw, self.comma);
                        found.extend((!matches!(cell, Cell::Empty | Cell::Missing)).then_some((column, cell)));
                    }
                });
            }
            found
        };
        let mut cells = HashMap::<usize, Vec<Cell>>::default();
        for (column, cell) in self.pieces.par_iter().flat_map_iter(first_cells).collect::<Vec<_>>() {
            cells.entry(column).or_default().push(cell);
        }
        for (column, cells) in cells {
            self.entries[column].kind = match cell::kind(&cells) {
                EntryKind::Vector { width, .. } => EntryKind::Vector { width, even: false },
                kind => kind,
            };
        }
    }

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
        faults.check_at(|offset| self.place_of(offset)).map(|()| results)
    }

    /// Names the record that begins at the byte `offset`.
    pub fn place_of(&self, offset: usize) -> String {
        if !self.is_rewritten {
            return line_at(&self.text, offset);
        }
        let row = self.grammar.records(&self.text, 0).take_while(|record| record.start < offset).count();
        format!("row {row} (counting from 0)")
    }

    /// Reads a piece as f32, or with `single` unset as f64. `None` if f32 turns out to be too little.
    fn block(
        &self,
        piece: &Piece,
        places: &[Option<usize>],
        width: usize,
        single: bool,
    ) -> Option<(Block, Faults<String>)> {
        // A value takes a byte or more, which bounds the allocation if most rows are short.
        let mut rows = Rows::new(width, (piece.rows * width).min(piece.bytes.len()), single, self.comma);
        for record in piece.records(&self.grammar, &self.text) {
            let split = self.grammar.cells(&self.text[record.clone()], |column, cell| {
                let (Some(place), Entry { name, kind, .. }) = (places[column], &self.entries[column]) else { return };
                if kind.is_vector() {
                    rows.vector(name, self.grammar.content(cell).unwrap_or_default().trim_ascii());
                } else if !rows.try_number(name, cell, place) {
                    rows.number(name, self.grammar.content(cell).unwrap_or_default().trim_ascii(), place);
                }
            });
            rows.end_row(record.start, split.err()).then_some(())?;
        }
        Some(rows.finish())
    }
}

impl<G: Grammar> FormatReader for Text<G> {
    fn format(&self) -> String {
        format!("{}{}", self.format, if self.comma { " with decimal commas" } else { "" })
    }

    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn is_table(&self) -> bool {
        true
    }

    fn empty_rows(&self) -> usize {
        self.empty_rows
    }

    /// The vectors are f32 if all of them could have been printed from f32, and else f64.
    fn blocks(&self, columns: &[usize], budget: &Budget) -> Result<Vec<Block>> {
        let places = self.places(columns);
        let width: usize = columns.iter().map(|&column| self.entries[column].kind.width()).sum();
        let read = |single| {
            // A second reading replaces the first, and takes as much again.
            budget.take(self.entries[0].rows.saturating_mul(width * size_of::<f32>()))?;
            let block = |piece| self.block(piece, &places, width, single);
            Ok::<Option<Vec<_>>, crate::Error>(self.pieces.par_iter().map(block).collect())
        };
        match read(true)? {
            Some(blocks) => self.checked(blocks),
            None => self.checked(read(false)?.expect("f64 holds every value")),
        }
    }

    fn columns(&self, columns: &[usize], rows: usize, budget: &Budget) -> Result<Vec<ArrayRef>> {
        self.read_columns(columns, rows, false, budget)
    }

    fn labels(&self, column: usize, budget: &Budget) -> Result<ArrayRef> {
        Ok(self.read_columns(&[column], usize::MAX, true, budget)?.remove(0))
    }
}
