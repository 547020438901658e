//! Reads the vectors of a text whose layout is known.

use arrow_array::ArrayRef;
use rayon::prelude::*;

use super::{grammar::Grammar, numbers::BlockBuilder, pieces::Piece, table::TextTable};
use crate::{
    error::Result,
    input::{budget::MemoryBudget, entry::Entry, format_reader::FormatReader},
    vectors::{Block, Faults},
};

impl<G: Grammar> TextTable<G> {
    /// Reads the vectors of one piece. Returns `None` if `as_f32` is set and a value needs f64.
    fn block(
        &self,
        piece: &Piece,
        places: &[Option<usize>],
        width: usize,
        as_f32: bool,
    ) -> Option<(Block, Faults<String>)> {
        // A value takes a byte or more, which bounds the allocation if most rows are short.
        let mut builder =
            BlockBuilder::new(width, (piece.rows * width).min(piece.bytes.len()), as_f32, self.decimal_comma);
        for record in piece.records(&self.grammar, &self.text) {
            let split = self.grammar.cells(&self.text[record.clone()], |column, cell| {
                let (Some(place), Entry { name, kind, .. }) = (places[column], &self.entries[column]) else { return };
                if kind.is_vector() {
                    builder.vector(name, self.grammar.content(cell).unwrap_or_default().trim_ascii());
                } else if !builder.try_number(name, cell, place) {
                    builder.number(name, self.grammar.content(cell).unwrap_or_default().trim_ascii(), place);
                }
            });
            if !builder.end_row(record.start, split.err()) {
                return None;
            }
        }
        Some(builder.finish())
    }
}

impl<G: Grammar> FormatReader for TextTable<G> {
    fn format(&self) -> String {
        format!("{}{}", self.format, if self.decimal_comma { " with decimal commas" } else { "" })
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

    /// Reads the vectors as f32 if all of their values could have been printed from f32, and otherwise as f64.
    fn blocks(&self, columns: &[usize], budget: &MemoryBudget) -> Result<Vec<Block>> {
        let places = self.places(columns);
        let width: usize = columns.iter().map(|&column| self.entries[column].kind.width()).sum();
        let read = |as_f32| {
            // A second pass as f64 replaces the first and needs twice its memory, so each pass charges the same amount.
            budget.take(self.entries[0].rows.saturating_mul(width * size_of::<f32>()))?;
            let block = |piece| self.block(piece, &places, width, as_f32);
            Ok::<Option<Vec<_>>, crate::Error>(self.pieces.par_iter().map(block).collect())
        };
        match read(true)? {
            Some(blocks) => self.checked(blocks),
            None => self.checked(read(false)?.expect("f64 holds every value")),
        }
    }

    fn columns(&self, columns: &[usize], rows: usize, budget: &MemoryBudget) -> Result<Vec<ArrayRef>> {
        self.read_columns(columns, rows, false, budget)
    }

    fn labels(&self, column: usize, budget: &MemoryBudget) -> Result<ArrayRef> {
        Ok(self.read_columns(&[column], usize::MAX, true, budget)?.remove(0))
    }
}
