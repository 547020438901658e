//! Text: CSV and its kin, word vectors, and JSON.
//!
//! A [`Grammar`] finds records and their cells. All else is shared: `pieces` cuts the file for the
//! cores, `cell` tells what a cell holds, `numbers` reads its values, and `reader` gathers them.

mod cell;
mod columns;
mod delimited;
mod header;
mod json;
mod json_object;
mod labels;
mod numbers;
mod pieces;
pub mod printed;
mod reader;
mod sniff;

use std::{borrow::Cow, ops::Range};

use bytes::Bytes;

use super::{Hints, expand};
use crate::{
    error::{Result, invalid},
    input::source::FormatReader,
};

/// How many records tell what a file's columns hold.
const SAMPLE: usize = 256;

/// How a text is divided into records and cells.
pub trait Grammar: Send + Sync + 'static {
    /// Whether `"1"` is a number.
    const QUOTED_NUMBERS: bool;

    /// The first record at or after `from`, and where to look for the next.
    fn record(&self, text: &[u8], from: usize) -> Option<(Range<usize>, usize)>;

    /// Passes each cell, as it is written, to `visit` with its column. An error is a predicate of the line.
    fn cells<'a>(&self, record: &'a [u8], visit: impl FnMut(usize, &'a [u8])) -> Result<(), String>;

    /// As `cells`, but free to pass over the columns in `gap`, and then not to check the record.
    fn cells_around<'a>(
        &self,
        record: &'a [u8],
        _gap: &Range<usize>,
        visit: impl FnMut(usize, &'a [u8]),
    ) -> Result<(), String> {
        self.cells(record, visit)
    }

    /// A cell without its quotes and escapes, or `None` if it is empty or null.
    fn content<'a>(&self, cell: &'a [u8]) -> Option<Cow<'a, [u8]>>;

    /// The records from `from` on.
    fn records(&self, text: &[u8], mut from: usize) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let record;
            (record, from) = self.record(text, from)?;
            Some(record)
        })
    }
}

pub fn open(bytes: Bytes, extension: &str, hints: Hints) -> Result<Box<dyn FormatReader>> {
    let text = match bytes[..] {
        [0xef, 0xbb, 0xbf, ..] => bytes.slice(3..),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            expand::spool(encoding_rs_io::DecodeReaderBytes::new(&bytes[..]), hints.memory, |_| bytes.len())?
        }
        _ => bytes,
    };
    let head = &text[..text.len().min(4096)];
    if head.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count() > 2 + head.len() / 50 {
        return Err(invalid!(
            "it is not text, nor a format that qvis knows: npy, npz, Parquet, Arrow, safetensors, HDF5 and h5ad, or by \
             their extensions fvecs, ivecs, bvecs, fbin, u8bin and i8bin. Save it as one of those"
        ));
    }
    let opens_object =
        head.trim_ascii_start().strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\""));
    match hints.labels {
        _ if opens_object || ["json", "jsonl", "ndjson"].contains(&extension) => json::open(text, extension, hints),
        Some(expected) => labels::open(text, extension, expected),
        None => sniff::open(text, hints.header),
    }
}

/// Names the line that holds the byte at `offset`.
fn line_at(text: &[u8], offset: usize) -> String {
    let breaks = |byte| memchr::memchr_iter(byte, &text[..offset]).count();
    format!("line {}", 1 + breaks(b'\n').max(breaks(b'\r')))
}
