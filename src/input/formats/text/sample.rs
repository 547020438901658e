//! The first lines of a delimited text, from which its layout is inferred.

use std::ops::Range;

use bytes::Bytes;

use super::{
    cell::{self, Cell},
    delimited::{Delimited, SPACES},
    grammar::Grammar,
    pieces,
    table::TextTable,
};
use crate::{
    error::Result,
    input::entry::{Entry, EntryKind},
    vectors::MOST_DIMENSIONS,
};

/// The first lines of a text, split at one candidate delimiter.
pub struct LineSample<'a> {
    pub text: &'a [u8],
    pub grammar: Delimited,
    pub decimal_comma: bool,
    pub lines: Vec<SampledLine<'a>>,
    /// The commonest number of cells.
    pub width: usize,
}

pub struct SampledLine<'a> {
    pub bytes: Range<usize>,
    /// The cells as they are written.
    pub raw: Vec<&'a [u8]>,
    /// What each cell holds.
    pub cells: Vec<Cell>,
}

impl<'a> LineSample<'a> {
    pub fn new(text: &'a [u8], mut grammar: Delimited) -> Result<Self> {
        let records = pieces::sample(&grammar, text, 0)?;
        if grammar.delimiter == SPACES {
            // R quotes something on every line. Among word vectors a quote is a word.
            grammar.quoting =
                2 * records.iter().filter(|&record| text[record.clone()].contains(&b'"')).count() > records.len();
        }
        let split =
            |record: &Range<usize>| grammar.split(&text[record.clone()]).take(2 * MOST_DIMENSIONS).collect::<Vec<_>>();
        let rows: Vec<_> = records.iter().map(split).collect();
        let width = EntryKind::of_lengths(rows.iter().map(Vec::len)).width();
        let decimal_comma = width > 1 && has_decimal_commas(&grammar, rows.iter().flatten().copied());
        let line = |(bytes, raw): (_, Vec<&'a [u8]>)| {
            // A line that is one cell of bare numbers is not a printed vector, but a row with another delimiter.
            let lone = |cell: Cell| {
                matches!(cell, Cell::Vector(_)) && raw.len() == 1 && !raw[0].ends_with(b"]") && !raw[0].ends_with(b"\"")
            };
            let cells = raw
                .iter()
                .map(|raw| Cell::of(&grammar, raw, decimal_comma))
                .map(|cell| if lone(cell) { Cell::Text } else { cell })
                .collect();
            SampledLine { bytes, raw, cells }
        };
        Ok(Self { text, grammar, decimal_comma, lines: records.into_iter().zip(rows).map(line).collect(), width })
    }

    /// Returns how many numbers this delimiter yields in the lines of the commonest width.
    pub fn score(&self) -> usize {
        self.lines
            .iter()
            .filter(|line| line.cells.len() == self.width)
            .flat_map(|line| &line.cells)
            .map(|cell| cell.values())
            .sum()
    }

    /// Returns the kinds of the columns, going by the lines from `first` on.
    pub fn kinds(&self, first: usize) -> Vec<EntryKind> {
        (0..self.width).map(|column| cell::kind(&self.column(first, column).collect::<Vec<_>>())).collect()
    }

    /// Returns the cells of one column in the lines from `first` on, and skips the lines of another width.
    pub fn column(&self, first: usize, column: usize) -> impl Iterator<Item = Cell> {
        self.lines[first..].iter().filter(|line| line.cells.len() == self.width).map(move |line| line.cells[column])
    }

    pub fn names(&self, cells: &[&[u8]]) -> Vec<String> {
        cells.iter().map(|raw| cell::name(self.grammar.content(raw))).collect()
    }

    /// Returns the names in a header, less the empty ones at its end.
    pub fn header(&self, cells: &[&[u8]]) -> Vec<String> {
        let mut names = self.names(cells);
        names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
        names
    }

    /// Returns the width of the lines from `first` on, less the empty columns that trailing delimiters make.
    pub fn used_width(&self, first: usize) -> usize {
        (0..self.width)
            .rfind(|&column| self.column(first, column).any(|cell| cell != Cell::Empty))
            .map_or(0, |last| last + 1)
    }

    /// Returns the columns of the table that begins at line `first`. `names` is its header, or empty if it has none.
    pub fn columns(&self, first: usize, mut names: Vec<String>) -> Vec<Entry> {
        let width = self.used_width(first).max(names.len());
        if !names.is_empty() && names.len() + 1 == width {
            // R writes no header cell above the row names.
            names.insert(0, String::new());
        }
        let entry = |(column, kind): (usize, EntryKind)| match names.get(column) {
            Some(name) if !name.is_empty() => Entry::new(name, 0, kind),
            Some(_) if column == 0 => Entry { is_index: true, is_unnamed: true, ..Entry::new("index", 0, kind) },
            _ => Entry { is_unnamed: true, ..Entry::new(format!("column_{column}"), 0, kind) },
        };
        self.kinds(first).into_iter().take(width).enumerate().map(entry).collect()
    }

    /// Returns the table that has these columns and takes up `text` from the byte `start` on.
    pub fn reader(
        &self,
        text: Bytes,
        start: usize,
        grammar: Delimited,
        columns: Vec<Entry>,
    ) -> Result<TextTable<Delimited>> {
        let grammar = Delimited { width: columns.len(), ..grammar };
        let pieces = pieces::cut(&grammar, &text, start.min(text.len()))?;
        let format = match grammar.delimiter {
            b',' => "CSV",
            b';' => "CSV (semicolons)",
            b'\t' => "TSV",
            _ => "text",
        };
        Ok(TextTable { decimal_comma: self.decimal_comma, ..TextTable::new(format, text, grammar, pieces, columns) })
    }
}

/// Returns whether more numbers have a decimal comma than a decimal point. The comma in `1,234` could separate
/// thousands, so such a number counts only if the delimiter is a semicolon.
fn has_decimal_commas<'a>(grammar: &Delimited, cells: impl Iterator<Item = &'a [u8]>) -> bool {
    let (mut commas, mut points) = (0, 0);
    for content in cells.filter_map(|cell| grammar.content(cell)) {
        let thousand =
            matches!(content[..], [.., b',', _, _, _]) && !content.starts_with(b"0") && !content.starts_with(b"-0");
        if content.contains(&b',') && (grammar.delimiter == b';' || !thousand) && !content.ends_with(b",") {
            commas += usize::from(cell::number(&content, true).is_some());
        } else if content.contains(&b'.') {
            points += usize::from(cell::number(&content, false).is_some());
        }
    }
    commas > points
}
