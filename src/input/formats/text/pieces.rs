//! Cuts a text into runs of whole records, and counts them, on all cores.

use std::ops::Range;

use rayon::prelude::*;

use super::grammar::{Grammar, line_at};
use crate::{
    error::{Result, invalid},
    input::limits,
};

/// About how many bytes a piece has. Tests use small ones, so that small files have many.
const PIECE_BYTES: usize = if cfg!(any(test, feature = "fuzz")) { 97 } else { 1 << 20 };
/// How many records tell what a file's columns hold.
const SAMPLE_RECORDS: usize = 256;

#[derive(Clone, Debug)]
pub struct Piece {
    /// From the start of its first record to that of the next piece's.
    pub bytes: Range<usize>,
    pub rows: usize,
}

impl Piece {
    /// The records that begin from `start` up to `last`.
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

/// Cuts the text from `start` on.
///
/// A line break may lie within a record, which cannot be told without reading all that comes before.
/// So each core guesses that its first break does not, and a piece whose guess was wrong is read again.
pub fn cut(grammar: &impl Grammar, text: &[u8], start: usize) -> Result<Vec<Piece>> {
    let first_record = |from| grammar.record(text, from).map_or(text.len(), |(record, _)| record.start);
    let marks: Vec<_> = (start..text.len()).step_by(PIECE_BYTES).collect();
    let guess = |&mark: &usize| {
        let line_break = mark + memchr::memchr2(b'\n', b'\r', &text[mark..text.len().min(mark + PIECE_BYTES)])?;
        // Only a piece with something in it is guessed at, or each in a long gap would cross all of it.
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

/// The first records from `start` on: enough to judge the columns by, but few if they are long.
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
