//! The grammar of CSV, TSV and other lines of cells with a delimiter between them.

use std::{borrow::Cow, ops::Range};

use memchr::{memchr, memchr_iter, memchr2, memchr3};

use super::grammar::Grammar;
use crate::input::limits;

/// This delimiter stands for any run of spaces and tabs.
pub const SPACES: u8 = b' ';
/// This delimiter never occurs within a line, so that each line is one cell.
pub const NONE: u8 = b'\n';

/// A run of at least this many unwanted columns is taken to be the vectors. It can be skipped unchecked, because
/// reading the vectors checks every record.
const WIDE_GAP: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Delimited {
    pub delimiter: u8,
    /// Whether quotes enclose cells. In a file of word vectors they do not, since a quote is a word there.
    pub quoting: bool,
    /// Whether an empty line is a record, which stands for a missing label or vector.
    pub keeps_blanks: bool,
    /// Whether an empty record is an error, as it is among vectors.
    pub refuses_blanks: bool,
    /// The number of cells in a record. Any further cells must be empty.
    pub width: usize,
}

impl Delimited {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, quoting: true, keeps_blanks: false, refuses_blanks: false, width: 0 }
    }

    #[inline]
    fn is_delimiter(&self, byte: u8) -> bool {
        byte == self.delimiter || (self.delimiter == SPACES && byte == b'\t')
    }

    /// Returns the length of the quoted cell that `text` begins with. Returns `None` if no quote closes it at the end
    /// of a cell, and the opening quote is then an ordinary character.
    fn quoted_length(&self, text: &[u8]) -> Option<usize> {
        let text = &text[..text.len().min(limits::MAX_LINE_BYTES)];
        let mut end = 1;
        loop {
            end += memchr(b'"', &text[end..])? + 1;
            if text.get(end) != Some(&b'"') {
                break;
            }
            end += 1;
        }
        // Files with tabs or spaces are often written without quoting. Two stray quotes in such a file must not make
        // one cell of all the rows between them.
        let spans_lines = || memchr2(b'\n', b'\r', &text[..end]).is_some();
        let stray = match self.delimiter {
            SPACES | NONE => spans_lines(),
            b'\t' => spans_lines() && text[..end].contains(&b'\t'),
            _ => false,
        };
        (!stray && self.ends_cell(&text[end..])).then_some(end)
    }

    /// Returns the length of the unquoted list, such as `[1, 2, 3]`, that `text` begins with.
    fn bracketed_length(&self, text: &[u8]) -> Option<usize> {
        let first = text.iter().position(|&byte| byte != b'[' && byte != b' ')?;
        let close = first + memchr2(b'[', b']', &text[first..])?;
        let end = close + text[close..].iter().take_while(|&&byte| byte == b']').count();
        (matches!(text[first], b'0'..=b'9' | b'-' | b'.') && end > close && self.ends_cell(&text[end..])).then_some(end)
    }

    /// Returns whether a cell ends where `rest` begins, apart from trailing spaces.
    fn ends_cell(&self, rest: &[u8]) -> bool {
        let next = rest.iter().find(|&&byte| byte != b' ' || self.delimiter == SPACES);
        next.is_none_or(|&byte| self.is_delimiter(byte) || byte == b'\n' || byte == b'\r')
    }

    /// Returns where the record that begins at `start` ends, passing over line breaks within quotes. A record that
    /// exceeds the limit on length is cut one byte beyond it.
    fn line_end(&self, text: &[u8], start: usize) -> usize {
        let limit = text.len().min(start + limits::MAX_LINE_BYTES + 1);
        let quote = if self.quoting { b'"' } else { b'\n' };
        let mut at = start;
        while let Some(found) = text.get(at..limit).and_then(|rest| memchr3(b'\n', b'\r', quote, rest)) {
            at += found;
            if text[at] != b'"' {
                return at;
            }
            let before = text[start..at].iter().rfind(|&&byte| byte != b' ' || self.delimiter == SPACES);
            let opens = before.is_none_or(|&byte| self.is_delimiter(byte));
            at += opens.then(|| self.quoted_length(&text[at..])).flatten().unwrap_or(1);
        }
        limit
    }

    /// Returns whether a line has nothing but delimiters and white space.
    pub fn is_blank(&self, line: &[u8]) -> bool {
        line.iter().all(|&byte| byte == self.delimiter || byte.is_ascii_whitespace())
    }

    /// Returns a record's cells, without the spaces before them.
    #[inline]
    pub fn split<'a>(&self, record: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = Some(record);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let mut text = rest?;
                while let [first, more @ ..] = text
                    && (*first == b' ' || (*first == b'\t' && self.delimiter == SPACES))
                {
                    text = more;
                }
                let enclosed = match text.first() {
                    None if self.delimiter == SPACES => return None,
                    Some(b'"') if self.quoting => self.quoted_length(text).unwrap_or(0),
                    Some(b'[') if self.delimiter != SPACES => self.bracketed_length(text).unwrap_or(0),
                    _ => 0,
                };
                let end = self.find_delimiter(&text[enclosed..]).map(|length| enclosed + length);
                rest = end.map(|end| &text[end + 1..]);
                Some(&text[..end.unwrap_or(text.len())])
            },
        )
    }

    /// Finds the first delimiter by comparing eight bytes at a time. Cells are too short to repay a call of `memchr`,
    /// and too irregular in length for a branch on each byte to be predicted.
    #[inline]
    fn find_delimiter(&self, text: &[u8]) -> Option<usize> {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        // The lowest set bit marks the first byte of `word` that equals `byte`.
        let matches = |word: u64, byte: u8| {
            let difference = word ^ (ONES * u64::from(byte));
            difference.wrapping_sub(ONES) & !difference & (ONES << 7)
        };
        let other = if self.delimiter == SPACES { b'\t' } else { self.delimiter };
        let (words, tail) = text.as_chunks();
        for (index, &word) in words.iter().enumerate() {
            let word = u64::from_le_bytes(word);
            if let found @ 1.. = matches(word, self.delimiter) | matches(word, other) {
                return Some(8 * index + found.trailing_zeros() as usize / 8);
            }
        }
        tail.iter().position(|&byte| self.is_delimiter(byte)).map(|at| 8 * words.len() + at)
    }
}

impl Grammar for Delimited {
    const QUOTED_NUMBERS: bool = true;

    fn record(&self, text: &[u8], mut from: usize) -> Option<(Range<usize>, usize)> {
        while from < text.len() {
            let line = from..self.line_end(text, from);
            // Python's csv module ends lines with `\r\r\n` on Windows, unless the file was opened with `newline=''`.
            let ending = [&b"\r\r\n"[..], b"\r\n"].into_iter().find(|ending| text[line.end..].starts_with(ending));
            from = text.len().min(line.end + ending.map_or(1, <[u8]>::len));
            if self.keeps_blanks || !self.is_blank(&text[line.clone()]) {
                return Some((line, from));
            }
        }
        None
    }

    #[inline]
    fn cells<'a>(&self, record: &'a [u8], mut visit: impl FnMut(usize, &'a [u8])) -> Result<(), String> {
        if self.refuses_blanks && self.is_blank(record) {
            return Err("is empty, and passing over it would shift the rows after it".into());
        }
        let mut count = 0;
        let mut surplus = false;
        for cell in self.split(record) {
            if count < self.width {
                visit(count, cell);
            } else {
                surplus |= self.content(cell).is_some();
            }
            count += 1;
        }
        if count < self.width || surplus {
            Err(format!("has {count} cells, but the table has {} columns", self.width))
        } else {
            Ok(())
        }
    }

    fn cells_around<'a>(
        &self,
        record: &'a [u8],
        gap: &Range<usize>,
        mut visit: impl FnMut(usize, &'a [u8]),
    ) -> Result<(), String> {
        // Cells can be counted from the end only if no delimiter lies within quotes or brackets.
        let is_plain = || {
            self.delimiter != SPACES
                && memchr2(b'"', b'[', record).is_none()
                && memchr_iter(self.delimiter, record).count() + 1 == self.width
        };
        if gap.len() < WIDE_GAP || (gap.end < self.width && !is_plain()) {
            return self.cells(record, visit);
        }
        (0..gap.start).zip(self.split(record)).for_each(|(column, cell)| visit(column, cell));
        let from_end = record.rsplit(|&byte| byte == self.delimiter);
        (gap.end..self.width).rev().zip(from_end).for_each(|(column, cell)| visit(column, cell));
        Ok(())
    }

    fn content<'a>(&self, cell: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let cell = cell.trim_ascii();
        let content = match cell {
            [b'"', inner @ .., b'"'] if self.quoting && self.quoted_length(cell) == Some(cell.len()) => {
                if memchr(b'"', inner).is_none() {
                    inner.into()
                } else {
                    // Within a quoted cell, each pair of quotes stands for one.
                    let mut second = false;
                    let is_kept = |byte: &u8| {
                        second = *byte == b'"' && !second;
                        !second
                    };
                    inner.iter().copied().filter(is_kept).collect()
                }
            }
            _ => Cow::Borrowed(cell),
        };
        (!content.is_empty()).then_some(content)
    }
}
