//! Finds a table's delimiter, decimal mark and columns from its first lines.

use std::ops::Range;

use bytes::Bytes;

use super::{
    Grammar,
    cell::{
        Cell, {self},
    },
    delimited::{Delimited, SPACES},
    header::{
        Top, {self},
    },
    line_at, pieces,
    reader::Text,
};
use crate::{
    error::{Result, invalid},
    input::{
        formats::SPARSE,
        source::{Entry, EntryKind, FormatReader},
    },
    vectors::{MOST_DIMENSIONS, check_shape},
};

/// Each is likelier than the next to be the delimiter where both occur: a comma may be a decimal mark, and a space anything.
const DELIMITERS: [u8; 5] = [b'\t', b';', b'|', b',', SPACES];

/// The first lines, split in one way.
pub struct Sample<'a> {
    pub text: &'a [u8],
    pub grammar: Delimited,
    pub comma: bool,
    pub lines: Vec<Line<'a>>,
    /// The commonest number of cells.
    pub width: usize,
}

pub struct Line<'a> {
    pub bytes: Range<usize>,
    pub raw: Vec<&'a [u8]>,
    pub cells: Vec<Cell>,
}

impl<'a> Sample<'a> {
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
        let comma = width > 1 && has_decimal_commas(&grammar, rows.iter().flatten().copied());
        let line = |(bytes, raw): (_, Vec<&'a [u8]>)| {
            // A whole line of bare numbers is a row of cells with another delimiter.
            let lone = |cell: Cell| {
                matches!(cell, Cell::Vector(_)) && raw.len() == 1 && !raw[0].ends_with(b"]") && !raw[0].ends_with(b"\"")
            };
            let cells = raw
                .iter()
                .map(|raw| Cell::of(&grammar, raw, comma))
                .map(|cell| if lone(cell) { Cell::Text } else { cell })
                .collect();
            Line { bytes, raw, cells }
        };
        Ok(Self { text, grammar, comma, lines: records.into_iter().zip(rows).map(line).collect(), width })
    }

    /// How many numbers this way of splitting finds.
    fn score(&self) -> usize {
        self.lines
            .iter()
            .filter(|line| line.cells.len() == self.width)
            .flat_map(|line| &line.cells)
            .map(|cell| cell.values())
            .sum()
    }

    /// The kinds of the columns, going by the lines from `first` on.
    pub fn kinds(&self, first: usize) -> Vec<EntryKind> {
        (0..self.width).map(|column| cell::kind(&self.column(first, column).collect::<Vec<_>>())).collect()
    }

    pub fn column(&self, first: usize, column: usize) -> impl Iterator<Item = Cell> {
        self.lines[first..].iter().filter(|line| line.cells.len() == self.width).map(move |line| line.cells[column])
    }

    pub fn names(&self, cells: &[&[u8]]) -> Vec<String> {
        cells.iter().map(|raw| cell::name(self.grammar.content(raw))).collect()
    }

    /// The names in a header, less the empty ones at its end.
    pub fn header(&self, cells: &[&[u8]]) -> Vec<String> {
        let mut names = self.names(cells);
        names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
        names
    }

    /// The width of the lines from `first` on, less the empty columns that delimiters at their ends make.
    pub fn used_width(&self, first: usize) -> usize {
        (0..self.width)
            .rfind(|&column| self.column(first, column).any(|cell| cell != Cell::Empty))
            .map_or(0, |last| last + 1)
    }

    /// The columns of the table that begins at line `first`, under a header of `names` if it has one.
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

    /// The reader of the table that has these columns and takes up `text` from the byte `start` on.
    pub fn reader(
        &self,
        text: Bytes,
        start: usize,
        grammar: Delimited,
        columns: Vec<Entry>,
    ) -> Result<Text<Delimited>> {
        let grammar = Delimited { width: columns.len(), ..grammar };
        let pieces = pieces::cut(&grammar, &text, start.min(text.len()))?;
        let format = match grammar.delimiter {
            b',' => "CSV",
            b';' => "CSV (semicolons)",
            b'\t' => "TSV",
            _ => "text",
        };
        Ok(Text { comma: self.comma, ..Text::new(format, text, grammar, pieces, columns) })
    }

    /// The reader of the vectors that begin at line `first`. Every line from the header to the last one that has
    /// anything is a row.
    fn vector_reader(
        &self,
        text: &Bytes,
        first: usize,
        has_header: bool,
        columns: Vec<Entry>,
    ) -> Result<Text<Delimited>> {
        let grammar = Delimited { blanks: true, refuses_blanks: true, ..self.grammar };
        let after = |line: &Line| grammar.record(text, line.bytes.start).map_or(text.len(), |(_, next)| next);
        let above = first.checked_sub(1).map_or(0, |line| after(&self.lines[line]));
        let start = self.lines.get(first).filter(|_| !has_header).map_or(above, |line| line.bytes.start);
        let last = text.iter().rposition(|&byte| !grammar.is_blank(&[byte])).unwrap_or(0);
        let end = memchr::memchr2(b'\n', b'\r', &text[last..]).map_or(text.len(), |length| last + length);
        let empty_rows = |range: Range<usize>| {
            let lines = text[range].split(|byte| b"\r\n".contains(byte));
            lines.filter(|line| line.contains(&grammar.delimiter)).count()
        };
        let empty_rows = empty_rows(above..start) + empty_rows(end..text.len());
        Ok(Text { empty_rows, ..self.reader(text.slice(..end), start, grammar, columns)? })
    }
}

/// Whether more numbers have a comma than a point. `1,234` could be a thousand, and counts only beside semicolons.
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

/// A spreadsheet's last row of totals would be mapped as one wild point. `total` is also a word, but
/// then it stands among words and its row is full.
fn refuse_totals(table: &Text<Delimited>) -> Result<()> {
    let Text { grammar, text, pieces, entries, .. } = table;
    let Some(last) = pieces.last().and_then(|piece| piece.records(grammar, text).last()) else { return Ok(()) };
    let cells: Vec<_> =
        grammar.split(&text[last.clone()]).take(entries.len()).map(|cell| grammar.content(cell)).collect();
    let is_total = matches!(cells.first(), Some(Some(cell)) if cell.eq_ignore_ascii_case(b"total"));
    if is_total && (entries[0].kind.is_number() || cells.contains(&None)) {
        return Err(invalid!("{} is a row of totals, not a vector: remove it", line_at(text, last.start)));
    }
    Ok(())
}

pub fn open(text: Bytes, has_header: Option<bool>) -> Result<Box<dyn FormatReader>> {
    // Only one way of splitting is held at a time, since a line may have a million cells.
    let split = |delimiter: u8| Sample::new(&text, Delimited::new(delimiter));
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

    let Top { first, names, declared } = header::find(sample, has_header)?;
    let is_words = names.is_none() && sample.grammar.delimiter == SPACES;
    let has_header = names.is_some() || declared.is_some();
    let mut columns = sample.columns(first, names.unwrap_or_default());
    let has_tokens = declared.is_some_and(|(_, dimension)| dimension < columns.len());
    if let Some(column) =
        columns.first_mut().filter(|column| has_tokens || (is_words && column.kind == EntryKind::Other))
    {
        *column = Entry { is_index: true, ..Entry::new("word", 0, EntryKind::Other) };
    }
    let mut table = sample.vector_reader(&text, first, has_header, columns)?;
    table.judge_unseen_columns(|column| {
        sample.column(first, column).all(|cell| matches!(cell, Cell::Empty | Cell::Missing))
    });
    refuse_totals(&table)?;
    match (declared, table.entries.first().map_or(0, |entry| entry.rows)) {
        (Some((rows, _)), found) if rows != found => Err(invalid!(
            "its first line declares {rows} rows, but {found} follow. If it is not truncated, mend or remove that line"
        )),
        _ => Ok(Box::new(table)),
    }
}
