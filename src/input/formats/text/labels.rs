//! Reads a text file of labels, which is one label to a line or a table.
//!
//! Such a file need not hold numbers, so a header is recognised by how the first line differs from the others, or
//! failing that by how many lines the file should have.

use bytes::Bytes;
use foldhash::{HashMap, HashSet};

use super::{
    cell::{self, Cell},
    delimited::{Delimited, NONE, SPACES},
    grammar::Grammar,
    pieces,
    sample::{LineSample, SampledLine},
};
use crate::{
    error::{Result, invalid},
    input::{entry::EntryKind, format_reader::FormatReader, formats::options::ExpectedLabels, names},
};

/// It takes at least this many lines to tell whether labels repeat.
const MIN_LINES: usize = 20;

pub fn open(text: Bytes, extension: &str, expected: ExpectedLabels) -> Result<Box<dyn FormatReader>> {
    let sample = split(&text, extension, expected.is_column_named)?;
    if sample.lines.is_empty() {
        return Err(invalid!("it has no rows"));
    }

    let rows = |sample: &LineSample| pieces::cut(&sample.grammar, &text, 0).map(|pieces| pieces::rows(&pieces));
    let filled = rows(&sample)?;
    let count = expected.parent_rows.filter(|_| filled > expected.rows + 1).unwrap_or(expected.rows);
    // Lines beyond the labels and one header may be titles. If they look so, the file is read again without them.
    let above = filled.saturating_sub(count + 1);
    let is_title = |line: &SampledLine| {
        line.raw.first().is_some_and(|first| first.starts_with(b"# "))
            || sample.header(&line.raw).len() < sample.width
            || line.cells.contains(&Cell::Empty)
    };
    if above > 0 && above < sample.lines.len() && sample.lines[..above].iter().all(is_title) {
        return open(text.slice(sample.lines[above].bytes.start..), extension, expected);
    }
    // Empty lines are missing labels if there are too few labels without them.
    let wanted = count + usize::from(evident_header(&sample) == Some(true));
    let with_blanks = LineSample::new(&text, Delimited { keeps_blanks: true, ..sample.grammar })?;
    let all = rows(&with_blanks)?;
    let (sample, found) = if filled < wanted && all >= wanted { (with_blanks, all) } else { (sample, filled) };

    let has_header = match evident_header(&sample) {
        Some(has_header) => has_header,
        None if found == count + 1 && !expected.is_count_certain && !first_stands_alone(&sample) => {
            return Err(invalid!(
                "it has {found} lines for {count} vectors, and the input has empty rows around its table, so the first \
                 line could be a header or a label. Remove the empty rows and their labels"
            ));
        }
        None if found == count && sample.width == 1 && first_stands_alone(&sample) => {
            let first = cell::shown(&text[sample.lines[0].bytes.clone()]);
            return Err(invalid!(
                "its first line, {first}, looks like a header, which leaves {} labels for {count} vectors. Add the \
                 label that is missing or, if that line is a label, a header above it",
                found - 1
            ));
        }
        None => found == count + 1 || (sample.width > 1 && (found != count || first_stands_alone(&sample))),
    };
    let names = if has_header { sample.header(&sample.lines[0].raw) } else { vec![] };
    let mut columns = sample.columns(has_header.into(), names);
    columns.iter_mut().filter(|column| column.kind.is_vector()).for_each(|column| column.kind = EntryKind::Other);
    if let [only] = &mut columns[..]
        && (!has_header || only.name == "0")
    {
        only.name = "label".into();
    }
    let start = sample.lines.get(usize::from(has_header)).map_or(text.len(), |line| line.bytes.start);
    Ok(Box::new(sample.reader(text.clone(), start, sample.grammar, columns)?))
}

/// Splits the first lines as a table if they are one, and else as a list.
///
/// In TensorBoard's metadata.tsv and in plain lists, a comma or a space is part of a label. There it divides columns
/// only if the user names a column, or if the first cells are ids.
fn split<'a>(text: &'a [u8], extension: &str, is_column_named: bool) -> Result<LineSample<'a>> {
    for delimiter in [b'\t', b';', b',', SPACES] {
        let sample = LineSample::new(text, Delimited::new(delimiter))?;
        let is_usual = delimiter == b'\t' || (extension == "csv" && delimiter != SPACES);
        let full = sample.column(0, 0).count();
        let is_table = if is_usual {
            4 * full >= 3 * sample.lines.len().saturating_sub(1)
        } else {
            full + 1 >= sample.lines.len() && (is_column_named || begins_with_ids(&sample))
        };
        if sample.width > 1 && is_table {
            return Ok(sample);
        }
    }
    LineSample::new(text, Delimited { quoting: extension == "csv", ..Delimited::new(NONE) })
}

/// Returns whether no two lines have the same first cell, while their last cells repeat as labels do.
fn begins_with_ids(sample: &LineSample) -> bool {
    let distinct = |column: usize| HashSet::from_iter(sample.lines.iter().map(|line| line.raw.get(column))).len();
    let lines = sample.lines.len();
    lines >= MIN_LINES && distinct(0) == lines && 2 * distinct(sample.width - 1) <= lines
}

/// Returns whether the first line is a header, or `None` if its content does not show that. Going by the line count
/// alone would shift every label of a list that is one too long or too short.
fn evident_header(sample: &LineSample) -> Option<bool> {
    let (first, rest) = sample.lines.split_first()?;
    let columns = || 0..sample.width;
    let is_number = |cell: Cell| matches!(cell, Cell::Integer | Cell::Bits(_) | Cell::Float);
    let above_numbers = |column: usize| {
        sample.column(1, column).any(is_number) && !sample.column(1, column).any(|cell| cell == Cell::Text)
    };
    if first.cells.len() != sample.width
        || columns().any(|column| first.cells[column] == Cell::Text && above_numbers(column))
    {
        return Some(true);
    }
    let below = |column: usize| rest.iter().filter_map(move |line| line.raw.get(column).copied());
    let recurs = |column: usize| below(column).any(|cell| cell == first.raw[column]);
    // A cell such as `doc0` is data if one such as `doc1` follows it.
    let has_siblings = |column: usize| {
        let own = stem(first.raw[column]);
        own.is_some() && below(column).any(|cell| stem(cell) == own)
    };
    if columns().any(|column| first.cells[column] == Cell::Text && (recurs(column) || has_siblings(column))) {
        return Some(false);
    }
    let is_heading = |name: &String| names::is_class(name) || names::is_id(name);
    // pandas heads an unnamed index with nothing, and an unnamed series with `0`.
    let heads_an_index =
        sample.width > 1 && first.cells[0] == Cell::Empty && sample.column(1, 0).all(|cell| cell != Cell::Empty);
    if heads_an_index || sample.names(&first.raw).iter().any(is_heading) {
        return Some(true);
    }
    let is_label = |column: usize| is_number(first.cells[column]) || recurs(column);
    (columns().all(is_label) && first.raw.last() != Some(&&b"0"[..])).then_some(false)
}

/// Returns the text before the number that ends a cell, if the cell has both.
fn stem(cell: &[u8]) -> Option<&str> {
    names::numbered(str::from_utf8(cell).ok()?.trim_matches('"')).map(|(stem, _)| stem).filter(|stem| !stem.is_empty())
}

/// Returns whether the first line has a text that occurs nowhere else in a column whose other values nearly all repeat.
fn first_stands_alone(sample: &LineSample) -> bool {
    let first = &sample.lines[0];
    let stands_alone = |column: usize| {
        let mut counts = HashMap::<&[u8], usize>::default();
        sample.lines[1..]
            .iter()
            .filter_map(|line| line.raw.get(column))
            .for_each(|cell| *counts.entry(cell).or_default() += 1);
        let is_first = |record| sample.grammar.split(&sample.text[record]).nth(column) == Some(first.raw[column]);
        first.cells[column] == Cell::Text
            && MIN_LINES * counts.values().filter(|&&count| count == 1).count() < sample.lines.len()
            && !sample.grammar.records(sample.text, 0).skip(1).any(is_first)
    };
    sample.lines.len() >= MIN_LINES && (0..sample.width.min(first.cells.len())).any(stands_alone)
}
