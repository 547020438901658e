//! Finds a table's delimiter, decimal mark and columns from its first lines.

use std::ops::Range;

use bytes::Bytes;

use super::{
    cell::{self, Cell},
    delimited::{Delimited, SPACES},
    grammar::{Grammar, line_at},
    header::{self, Preamble},
    sample::{LineSample, SampledLine},
    table::TextTable,
};
use crate::{
    error::{Result, invalid},
    input::{
        entry::{Entry, EntryKind},
        format_reader::FormatReader,
        formats::unsupported::SPARSE,
    },
    vectors::{Shape, check_shape},
};

/// Each is likelier than the next to be the delimiter where both occur: a comma may be a decimal mark, and a space anything.
const DELIMITERS: [u8; 5] = [b'\t', b';', b'|', b',', SPACES];

pub fn open(text: Bytes, has_header: Option<bool>) -> Result<Box<dyn FormatReader>> {
    // Only one way of splitting is held at a time, since a line may have a million cells.
    let split = |delimiter: u8| LineSample::new(&text, Delimited::new(delimiter));
    let is_sparse =
        |raw: &&[u8]| raw.split(|&byte| byte == b':').map(|part| cell::number(part, false).is_some()).eq([true; 2]);
    let mut scores = vec![];
    for delimiter in DELIMITERS {
        let sample = split(delimiter)?;
        let last = sample.lines.last().ok_or_else(|| invalid!("it has no rows"))?;
        if delimiter == SPACES && last.raw.len() > 2 && last.raw[1..].iter().all(is_sparse) {
            return Err(invalid!("it {SPARSE}"));
        }
        scores.push(sample.score());
    }
    let best = scores.iter().copied().max().unwrap_or(0);
    let sample = &split(DELIMITERS[scores.iter().position(|score| 2 * score >= best).expect("one is the best")])?;
    if best == 0 {
        return Err(invalid!(
            "it has no rows of numbers. It begins {}",
            cell::shown(&text[sample.lines[0].bytes.clone()])
        ));
    }
    check_shape(1, sample.width)?;

    let Preamble { first, names, declared } = header::find(sample, has_header)?;
    let is_words = names.is_none() && sample.grammar.delimiter == SPACES;
    let has_header = names.is_some() || declared.is_some();
    let mut columns = sample.columns(first, names.unwrap_or_default());
    let has_tokens = declared.is_some_and(|declared| declared.dimension < columns.len());
    if let Some(column) =
        columns.first_mut().filter(|column| has_tokens || (is_words && column.kind == EntryKind::Other))
    {
        *column = Entry { is_index: true, ..Entry::new("word", 0, EntryKind::Other) };
    }
    let mut table = vector_reader(sample, &text, first, has_header, columns)?;
    table.infer_unseen_columns(|column| {
        sample.column(first, column).all(|cell| matches!(cell, Cell::Empty | Cell::Missing))
    });
    refuse_totals(&table)?;
    let found = table.entries.first().map_or(0, |entry| entry.rows);
    if let Some(Shape { rows, .. }) = declared
        && rows != found
    {
        return Err(invalid!(
            "its first line declares {rows} rows, but {found} follow. If it is not truncated, mend or remove that line"
        ));
    }
    Ok(Box::new(table))
}

/// The reader of the vectors that begin at line `first`. Every line from the header to the last one that has
/// anything is a row.
fn vector_reader(
    sample: &LineSample,
    text: &Bytes,
    first: usize,
    has_header: bool,
    columns: Vec<Entry>,
) -> Result<TextTable<Delimited>> {
    let grammar = Delimited { keeps_blanks: true, refuses_blanks: true, ..sample.grammar };
    let after = |line: &SampledLine| grammar.record(text, line.bytes.start).map_or(text.len(), |(_, next)| next);
    let above = first.checked_sub(1).map_or(0, |line| after(&sample.lines[line]));
    let start = sample.lines.get(first).filter(|_| !has_header).map_or(above, |line| line.bytes.start);
    let last = text.iter().rposition(|&byte| !grammar.is_blank(&[byte])).unwrap_or(0);
    let end = memchr::memchr2(b'\n', b'\r', &text[last..]).map_or(text.len(), |length| last + length);
    let empty_rows = |range: Range<usize>| {
        let lines = text[range].split(|byte| b"\r\n".contains(byte));
        lines.filter(|line| line.contains(&grammar.delimiter)).count()
    };
    let empty_rows = empty_rows(above..start) + empty_rows(end..text.len());
    Ok(TextTable { empty_rows, ..sample.reader(text.slice(..end), start, grammar, columns)? })
}

/// A spreadsheet's last row of totals would be mapped as one wild point. `total` is also a word, but
/// then it stands among words and its row is full.
fn refuse_totals(table: &TextTable<Delimited>) -> Result<()> {
    let TextTable { grammar, text, pieces, entries, .. } = table;
    let Some(last) = pieces.last().and_then(|piece| piece.records(grammar, text).last()) else { return Ok(()) };
    let cells: Vec<_> =
        grammar.split(&text[last.clone()]).take(entries.len()).map(|cell| grammar.content(cell)).collect();
    let is_total = matches!(cells.first(), Some(Some(cell)) if cell.eq_ignore_ascii_case(b"total"));
    if is_total && (entries[0].kind.is_number() || cells.contains(&None)) {
        return Err(invalid!("{} is a row of totals, not a vector: remove it", line_at(text, last.start)));
    }
    Ok(())
}
