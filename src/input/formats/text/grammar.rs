//! The interface that delimited text and JSON share.

use std::{borrow::Cow, ops::Range};

/// How a text is divided into records and cells.
pub trait Grammar: Send + Sync + 'static {
    /// Whether a number in quotes, such as `"1"`, counts as a number.
    const QUOTED_NUMBERS: bool;

    /// Returns the first record at or after the byte `from`, and the offset at which to look for the next.
    fn record(&self, text: &[u8], from: usize) -> Option<(Range<usize>, usize)>;

    /// Passes each cell, as it is written, to `visit` with its column. An error says what is wrong with the record, in
    /// words that follow a subject such as "line 7".
    fn cells<'a>(&self, record: &'a [u8], visit: impl FnMut(usize, &'a [u8])) -> Result<(), String>;

    /// Does what [`Self::cells`] does, but may skip the columns in `gap`, and then need not check the record.
    fn cells_around<'a>(
        &self,
        record: &'a [u8],
        _gap: &Range<usize>,
        visit: impl FnMut(usize, &'a [u8]),
    ) -> Result<(), String> {
        self.cells(record, visit)
    }

    /// Returns a cell without its quotes and escapes, or `None` if it is empty or null.
    fn content<'a>(&self, cell: &'a [u8]) -> Option<Cow<'a, [u8]>>;

    /// Returns the records from the byte `from` on.
    fn records(&self, text: &[u8], mut from: usize) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let record;
            (record, from) = self.record(text, from)?;
            Some(record)
        })
    }
}

/// Names the line that holds the byte at `offset`.
pub fn line_at(text: &[u8], offset: usize) -> String {
    let breaks = |byte| memchr::memchr_iter(byte, &text[..offset]).count();
    format!("line {}", 1 + breaks(b'\n').max(breaks(b'\r')))
}
