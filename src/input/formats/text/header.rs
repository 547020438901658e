//! Tells a table's data from what stands above it: titles, comments, a count line and a header.

use super::{
    cell::{self, Cell},
    delimited::SPACES,
    grammar::line_at,
    sample::{LineSample, SampledLine},
};
use crate::{
    error::{Result, invalid},
    input::entry::EntryKind,
    vectors::Shape,
};

/// A row of at least this many numbers is not in ascending order by chance.
const LONG_RUN: usize = 12;

/// What the lines above the data say.
pub struct Preamble {
    /// The index of the first line of data among the sampled lines.
    pub first: usize,
    /// The column names, if there is a header.
    pub names: Option<Vec<String>>,
    /// The shape that the count line of a word2vec or LargeVis file declares.
    pub declared: Option<Shape>,
}

/// Finds where the data begins and what stands above it. `has_header` is what the user said, if anything.
pub fn find(sample: &LineSample, has_header: Option<bool>) -> Result<Preamble> {
    let kinds = sample.kinds(0);
    if let Some(declared) = count_line(sample).filter(|_| has_header.is_none()) {
        return Ok(Preamble { first: 1, names: None, declared: Some(declared) });
    }
    let data = sample.lines.iter().position(|line| is_data(sample, line, &kinds)).unwrap_or(0);
    let (first, names) = match (has_header, named_header(sample, data)) {
        (Some(false), Some((line, _))) if !is_comment(sample, &sample.lines[line]) => (line, None),
        (Some(false), _) => (data, None),
        (_, Some((line, names))) => (line + 1, Some(names)),
        (_, None) if has_header.is_some() || is_numeric_header(sample, data, &kinds)? => {
            (data + 1, Some(sample.header(&sample.lines[data].raw)))
        }
        (_, None) => (data, None),
    };
    if let Some(names) = names.as_ref().filter(|names| names.len() > sample.width) {
        return Err(invalid!("its header has {} names, but its rows have {} cells", names.len(), sample.width));
    }
    Ok(Preamble { first, names, declared: None })
}

/// Returns the shape that the first line declares, if that line is two whole numbers and the second is the table's
/// width, with or without a column of words.
fn count_line(sample: &LineSample) -> Option<Shape> {
    let line = &sample.text[sample.lines[0].bytes.clone()];
    let mut counts = str::from_utf8(line).ok()?.split_ascii_whitespace().map(str::parse::<usize>);
    let (Some(Ok(rows)), Some(Ok(dimension)), None) = (counts.next(), counts.next(), counts.next()) else {
        return None;
    };
    // In a table of two columns, a count line can be told from data only if the second column has no whole numbers.
    let stands_out = sample.width != 2 || sample.column(1, 1).all(|cell| cell != Cell::Integer);
    (stands_out && (dimension == sample.width || dimension == sample.width - 1)).then_some(Shape { rows, dimension })
}

/// Returns whether a line is data, even faulty data: a bad first row must be an error and not pass for a title.
fn is_data(sample: &LineSample, line: &SampledLine, kinds: &[EntryKind]) -> bool {
    let is_value = |cell: &Cell| !matches!(cell, Cell::Text | Cell::Empty);
    if line.cells.len() != sample.width {
        let values = line.cells.iter().filter(|cell| is_value(cell)).count();
        let has_vector = line.cells.iter().any(|cell| matches!(cell, Cell::Vector(3..)));
        return !is_comment(sample, line) && (has_vector || 2 * values > line.cells.len());
    }
    // smartpca heads its table with a comment that lists the eigenvalues.
    if sample.text[line.bytes.clone()].trim_ascii_start().starts_with(b"#eigvals:") {
        return false;
    }
    let cells = || line.cells.iter().zip(kinds).filter(|(_, kind)| **kind != EntryKind::Other);
    if cells().any(|(cell, kind)| kind.is_vector() && matches!(cell, Cell::Vector(_) | Cell::Bits(_))) {
        return true;
    }
    let values = cells().filter(|(cell, kind)| !kind.is_vector() && is_value(cell)).count();
    let texts = cells().filter(|(cell, _)| **cell == Cell::Text).count();
    // `#` is also a word, so it opens a comment only where text stands in place of a number.
    values >= texts.max(1) && !(texts > 0 && is_comment(sample, line))
}

/// Returns whether a line is a comment. A capital after the `#` marks a spreadsheet's error instead, such as `#DIV/0!`.
fn is_comment(sample: &LineSample, line: &SampledLine) -> bool {
    sample.text[line.bytes.clone()]
        .trim_ascii_start()
        .strip_prefix(b"#")
        .is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_uppercase))
}

/// Returns the index and the names of the header among the lines above `data`. It is the line of the last paragraph
/// that has the most names, among those that are about as wide as the table.
fn named_header(sample: &LineSample, data: usize) -> Option<(usize, Vec<String>)> {
    let lines = &sample.lines[..data];
    let gap = |line: usize| &sample.text[lines[line - 1].bytes.end..lines[line].bytes.start];
    let paragraph = (1..data).rfind(|&line| !matches!(gap(line), [_] | b"\r\n"));
    let used = sample.used_width(data);
    let candidate = |index: usize| {
        let line = &lines[index];
        // numpy.savetxt writes the header as a comment.
        let comment = sample.text[line.bytes.clone()].strip_prefix(b"# ");
        let names = sample.header(&comment.map_or(line.raw.clone(), |names| sample.grammar.split(names).collect()));
        let filled = names.iter().filter(|name| !name.is_empty()).count();
        let fits = match comment {
            Some(_) => index + 1 == data && names.len() == used,
            None if is_comment(sample, line) && line.cells.iter().skip(1).all(|cell| cell.values() > 0) => false,
            None if sample.grammar.delimiter == SPACES => (used.saturating_sub(1)..=used).contains(&names.len()),
            None => names.len() + 1 >= used && (line.raw.len() > 1 || used <= 2),
        };
        fits.then_some(((comment.is_none(), filled), index, names))
    };
    // The first of equally good lines is taken, so that a second header row becomes an error in the data.
    let (_, index, names) =
        (paragraph.unwrap_or(0)..data).rev().filter_map(candidate).max_by_key(|(rank, ..)| *rank)?;
    Some((index, names))
}

/// Returns the values of a line's numeric cells.
fn numbers(sample: &LineSample, line: &SampledLine) -> Vec<f64> {
    sample.names(&line.raw).iter().filter_map(|name| cell::number(name.as_bytes(), sample.decimal_comma)).collect()
}

/// Returns whether the first line that looks like data is really a header of numbers, such as pandas' `0,1,2`. Fails if
/// it could be either.
fn is_numeric_header(sample: &LineSample, first: usize, kinds: &[EntryKind]) -> Result<bool> {
    let line = &sample.lines[first];
    if line.cells.len() != sample.width || first + 1 == sample.lines.len() {
        return Ok(false);
    }
    let rises = |values: &[f64]| values.is_sorted_by(|a, b| a < b);
    let values = numbers(sample, line);
    let counts = !line.cells.contains(&Cell::Float)
        && values.first().is_some_and(|&start| start == 0.0 || (start == 1.0 && values.len() > 1))
        && values.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
    let names_a_column =
        line.cells.iter().zip(kinds).any(|(cell, kind)| *cell == Cell::Text && *kind != EntryKind::Other)
            || (line.cells[0] == Cell::Empty && sample.column(first + 1, 0).all(|cell| cell != Cell::Empty));
    let mut whole = (0..sample.width).filter(|&column| line.cells[column] == Cell::Integer);
    let above_decimals = whole.any(|column| sample.column(first + 1, column).all(|cell| cell == Cell::Float));
    let long = values.len() >= LONG_RUN && !rises(&numbers(sample, &sample.lines[first + 1]));

    if counts && (names_a_column || long || (above_decimals && !prints_whole_numbers(sample, first + 1, kinds))) {
        return Ok(true);
    }
    if values.len() > 1 && rises(&values) && (counts || long || names_a_column) {
        return Err(invalid!(
            "{} could be a header of numbers or the first row. Say which with --header=true or false, or input.header",
            line_at(sample.text, line.bytes.start)
        ));
    }
    Ok(false)
}

/// Returns whether the writer prints 2.0 as `2`, in which case a row of whole numbers is no sign of a header.
fn prints_whole_numbers(sample: &LineSample, first: usize, kinds: &[EntryKind]) -> bool {
    (0..sample.width).any(|column| {
        kinds[column] == EntryKind::Float && sample.column(first, column).any(|cell| cell == Cell::Integer)
    })
}
