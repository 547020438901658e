//! Cuts a text into pieces, which are runs of whole records, and counts their records on all cores.

use std::ops::Range;

use rayon::prelude::*;

use super::grammar::{Grammar, line_at};
use crate::{
    error::{Result, invalid},
    input::limits,
};

/// A piece has about this many bytes. Tests use small pieces, so that small files have many.
const PIECE_BYTES: usize = if cfg!(any(test, feature = "fuzz")) { 97 } else { 1 << 20 };
/// At most this many first records decide what a file's columns hold.
const SAMPLE_RECORDS: usize = 256;

#[derive(Clone, Debug)]
pub struct Piece {
    /// The range runs from the start of this piece's first record to the start of the next piece's.
    pub bytes: Range<usize>,
    pub rows: usize,
}

impl Piece {
    /// Returns the piece of the records that begin at the bytes `start..=last`. The error is the offset of a record
    /// that is too long.
    fn new(grammar: &impl Grammar, text: &[u8], start: usize, last: usize) -> Result<Self, usize> {
        let mut piece = Self { bytes: start..text.len(), rows: 0 };
        for record in grammar.records(text, start) {
            if record.start > last {
                piece.bytes.end = record.start;
                break;
            }
            if record.len() > limits::MAX_LINE_BYTES {
                return Err(record.start);
            }
            piece.rows += 1;
        }
        Ok(piece)
    }

    pub fn records(&self, grammar: &impl Grammar, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        grammar.records(text, self.bytes.start).take(self.rows)
    }
}

/// Cuts the text into pieces from the byte `start` on.
///
/// A line break may lie within a quoted cell, which cannot be told without reading all that comes before. So each core
/// guesses that a record begins after its first line break, and a piece whose guess was wrong is read again.
pub fn cut(grammar: &impl Grammar, text: &[u8], start: usize) -> Result<Vec<Piece>> {
    let first_record = |from| grammar.record(text, from).map_or(text.len(), |(record, _)| record.start);
    let marks: Vec<_> = (start..text.len()).step_by(PIECE_BYTES).collect();
    let guess = |&mark: &usize| {
        let line_break = mark + memchr::memchr2(b'\n', b'\r', &text[mark..text.len().min(mark + PIECE_BYTES)])?;
        // No guess is made in blank text, or every piece within a long blank stretch would scan to the end of it.
        let filled = text[line_break..].iter().take(PIECE_BYTES).any(u8::is_ascii_alphanumeric);
        let next_line =
            line_break + text[line_break..].iter().take(3).take_while(|byte| b"\r\n".contains(byte)).count();
        if filled { Piece::new(grammar, text, first_record(next_line), mark + PIECE_BYTES).ok() } else { None }
    };
    let guesses: Vec<_> = marks.par_iter().map(guess).collect();

    let mut pieces = vec![];
    let mut at = first_record(start);
    for (mark, guess) in marks.into_iter().zip(guesses) {
        if at <= mark + PIECE_BYTES && at < text.len() {
            let piece = match guess {
                Some(guess) if guess.bytes.start == at => guess,
                _ => Piece::new(grammar, text, at, mark + PIECE_BYTES).map_err(|at| too_long(text, at))?,
            };
            at = piece.bytes.end;
            pieces.push(piece);
        }
    }
    Ok(pieces)
}

pub fn rows(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.rows).sum()
}

fn too_long(text: &[u8], at: usize) -> crate::error::Error {
    invalid!(
        "{} is longer than the limit of {} MiB. Write one vector to a line",
        line_at(text, at),
        limits::MAX_LINE_BYTES >> 20
    )
}

/// Returns the first records from the byte `start` on: enough to infer the columns from, but few if they are long.
pub fn sample(grammar: &impl Grammar, text: &[u8], start: usize) -> Result<Vec<Range<usize>>> {
    let mut records = vec![];
    for record in grammar.records(text, start).take(SAMPLE_RECORDS) {
        if record.len() > limits::MAX_LINE_BYTES {
            return Err(too_long(text, record.start));
        }
        if records.len() >= 8 && record.start - start > 1 << 19 {
            break;
        }
        records.push(record);
    }
    Ok(records)
}
