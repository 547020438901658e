//! A labels file in text: one label to a line, or a table. It need hold no numbers, so its
//! header is told by how many lines it should have.

use bytes::Bytes;

use super::{
    cell::Cell,
    delimited::{Delimited, NONE},
    pieces,
    sniff::{Line, Sample},
};
use crate::{
    error::{Result, invalid},
    input::source::{Kind, Source},
};

pub fn open(text: Bytes, extension: &str, count: usize) -> Result<Box<dyn Source>> {
    // In TensorBoard's metadata.tsv and in plain lists, a comma is part of a label.
    let delimiters: &[u8] = if extension == "csv" { b"\t;," } else { b"\t" };
    let mut tables = vec![];
    for &delimiter in delimiters {
        let sample = Sample::new(&text, Delimited::new(delimiter))?;
        if sample.width > 1 && 4 * sample.column(0, 0).count() >= 3 * (sample.lines.len() - 1) {
            tables.push(sample);
        }
    }
    let list = Delimited { quoting: extension == "csv", ..Delimited::new(NONE) };
    let sample = tables.into_iter().next().map_or_else(|| Sample::new(&text, list), Ok)?;
    if sample.lines.is_empty() {
        return Err(invalid!("it has no rows"));
    }

    let rows = |sample: &Sample| pieces::cut(&sample.grammar, &text, 0).map(|pieces| pieces::rows(&pieces));
    let filled = rows(&sample)?;
    let above = filled.saturating_sub(count + 1);
    let is_title = |line: &Line| {
        line.raw.first().is_some_and(|first| first.starts_with(b"# "))
            || sample.header(&line.raw).len() < sample.width
            || line.cells.contains(&Cell::Empty)
    };
    if above > 0 && above < sample.lines.len() && sample.lines[..above].iter().all(is_title) {
        return open(text.slice(sample.lines[above].bytes.start..), extension, count);
    }
    // Empty lines are missing labels if there are too few labels without them.
    let wanted = count + usize::from(evident_header(&sample) == Some(true));
    let with_blanks = Sample::new(&text, Delimited { blanks: true, ..sample.grammar })?;
    let all = rows(&with_blanks)?;
    let (sample, found) = if filled < wanted && all >= wanted { (with_blanks, all) } else { (sample, filled) };

    let has_header = evident_header(&sample).unwrap_or(found == count + 1);
    let names = if has_header { sample.header(&sample.lines[0].raw) } else { vec![] };
    let mut columns = sample.columns(has_header.into(), names);
    columns.iter_mut().filter(|(_, kind)| kind.is_vector()).for_each(|(_, kind)| *kind = Kind::Other);
    if let [(name, _)] = &mut columns[..]
        && (!has_header || name == "0")
    {
        *name = "label".into();
    }
    Ok(Box::new(sample.reader(&text, has_header.into(), columns)?))
}

/// Whether the first line is a header, where its content shows that. Going by the count alone
/// would shift a list that is one label too long or too short.
fn evident_header(sample: &Sample) -> Option<bool> {
    let (first, rest) = sample.lines.split_first()?;
    let is_number = |cell: Cell| matches!(cell, Cell::Integer | Cell::Float);
    let above_numbers = |column: usize| {
        sample.column(1, column).any(is_number) && !sample.column(1, column).any(|cell| cell == Cell::Text)
    };
    if first.cells.len() != sample.width
        || (0..sample.width).any(|column| first.cells[column] == Cell::Text && above_numbers(column))
    {
        return Some(true);
    }
    // pandas heads an unnamed series with `0`.
    let is_label = |column: usize| {
        is_number(first.cells[column]) || rest.iter().any(|line| line.raw.get(column) == first.raw.get(column))
    };
    ((0..sample.width).all(is_label) && first.raw.last() != Some(&&b"0"[..])).then_some(false)
}
