//! A labels file in text: one label to a line, or a table. It need hold no numbers, so its
//! header is told by how many lines it should have.

use bytes::Bytes;

use super::{
    cell::Cell,
    delimited::{Delimited, NONE},
    pieces,
    sniff::Sample,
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
        if sample.width > 1 && sample.lines[0].cells.len() + 1 >= sample.width {
            tables.push(sample);
        }
    }
    let list = Delimited { quoting: extension == "csv", ..Delimited::new(NONE) };
    let sample = tables.into_iter().next().map_or_else(|| Sample::new(&text, list), Ok)?;
    if sample.lines.is_empty() {
        return Err(invalid!("it has no rows"));
    }

    // Empty lines are missing labels if there are too few labels without them.
    let rows = |sample: &Sample| pieces::cut(&sample.grammar, &text, 0).map(|pieces| pieces::rows(&pieces));
    let filled = rows(&sample)?;
    let wanted = count + usize::from(evident_header(&sample) == Some(true));
    let with_blanks = Sample::new(&text, Delimited { blanks: true, ..sample.grammar })?;
    let all = rows(&with_blanks)?;
    let (sample, found) = if filled < wanted && all >= wanted { (with_blanks, all) } else { (sample, filled) };

    let has_header = evident_header(&sample).unwrap_or(found == count + 1);
    let mut names = if has_header { sample.names(&sample.lines[0].raw) } else { vec![] };
    if has_header && names.len() < sample.width {
        names.insert(0, String::new());
    }
    let first = usize::from(has_header);
    let column = |(column, kind): (usize, Kind)| {
        let name = match names.get(column) {
            Some(name) if !name.is_empty() && name != "0" => name.clone(),
            Some(name) if sample.width > 1 && column == 0 && name.is_empty() => "index".into(),
            _ if sample.width == 1 => "label".into(),
            _ => format!("column_{column}"),
        };
        (name, if kind.is_vector() { Kind::Other } else { kind })
    };
    Ok(Box::new(sample.reader(&text, first, sample.kinds(first).into_iter().enumerate().map(column).collect())?))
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
