//! A text whose layout is known: its grammar, its pieces and its columns.

use bytes::Bytes;
use foldhash::HashMap;
use rayon::prelude::*;

use super::{
    cell::{self, Cell},
    grammar::{Grammar, line_at},
    pieces::{self, Piece},
};
use crate::{
    error::Result,
    input::entry::{Entry, EntryKind},
    vectors::Faults,
};

pub struct TextTable<G> {
    pub format: &'static str,
    pub text: Bytes,
    pub grammar: G,
    pub decimal_comma: bool,
    pub pieces: Vec<Piece>,
    pub entries: Vec<Entry>,
    /// How many rows of empty cells lie above or below the table.
    pub empty_rows: usize,
    /// Whether the text is not the file's own, so that its line numbers would mean nothing to the user.
    pub is_rewritten: bool,
}

impl<G: Grammar> TextTable<G> {
    /// Returns a table of these `columns`, which get their number of rows from the `pieces`.
    pub fn new(format: &'static str, text: Bytes, grammar: G, pieces: Vec<Piece>, columns: Vec<Entry>) -> Self {
        let rows = pieces::rows(&pieces);
        let entries =
            columns.into_iter().map(|entry| Entry { rows, bytes_per_value: size_of::<f32>(), ..entry }).collect();
        Self { format, text, grammar, decimal_comma: false, pieces, entries, empty_rows: 0, is_rewritten: false }
    }

    /// Infers the kind of each column that had no value in the sample, as `is_unseen` tells, from its first value in
    /// each piece.
    pub fn infer_unseen_columns(&mut self, is_unseen: impl Fn(usize) -> bool) {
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
                        let cell = Cell::of(&self.grammar, raw, self.decimal_comma);
                        if !matches!(cell, Cell::Empty | Cell::Missing) {
                            found.insert(column, cell);
                        }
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
                EntryKind::Vector { width, .. } => EntryKind::Vector { width, is_uniform: false },
                kind => kind,
            };
        }
    }

    /// Returns, for each column of the table, its position in `columns` if it is among them.
    pub fn places(&self, columns: &[usize]) -> Vec<Option<usize>> {
        let mut places = vec![None; self.entries.len()];
        columns.iter().enumerate().for_each(|(place, &column)| places[column] = Some(place));
        places
    }

    /// Returns the pieces' results, or fails if any has a bad row. The faults identify rows by their byte offset.
    pub fn checked<T>(&self, pieces: Vec<(T, Faults<String>)>) -> Result<Vec<T>> {
        let mut faults = Faults::default();
        let mut results = Vec::with_capacity(pieces.len());
        for (result, found) in pieces {
            faults.append(found, 0);
            results.push(result);
        }
        faults.check_at(|offset| self.describe_record(offset)).map(|()| results)
    }

    /// Names the record that begins at the byte `offset`.
    pub fn describe_record(&self, offset: usize) -> String {
        if !self.is_rewritten {
            return line_at(&self.text, offset);
        }
        let row = self.grammar.records(&self.text, 0).take_while(|record| record.start < offset).count();
        format!("row {row} (counting from 0)")
    }
}
