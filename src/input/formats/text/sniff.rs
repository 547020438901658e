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

/// Where two of these occur, the earlier is likelier to be the delimiter, since a comma may be a decimal mark and a
/// space may be anything.
const DELIMITERS: [u8; 5] = [b'\t', b';', b'|', b',', SPACES];

/// Opens a delimited table of vectors. The delimiter is the first that yields at least half as many numbers as the
/// best.
pub fn open(text: Bytes, has_header: Option<bool>) -> Result<Box<dyn FormatReader>> {
    // Only one way of splitting is held at a time, since a line may have a million cells.
    let split = |delimiter: u8| LineSample::new(&text, Delimited::new(delimiter));
    // LIBSVM files write a sparse row as a label and then `index:value` pairs.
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

/// Returns the table of the vectors that begin at line `first`. Every line from the header to the last line that is not
/// blank counts as a row.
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

/// Fails if the last row is a spreadsheet's totals, which would be mapped as one outlier. `total` may also be a word
/// with a vector, but then its column holds text and its row has no empty cell.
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
