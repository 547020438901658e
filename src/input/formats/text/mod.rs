//! Reads text formats: CSV and other delimited tables, word vectors, and JSON.
//!
//! A `Grammar` finds the records and their cells, and all else is shared between the formats. `sniff`, `labels` and
//! `json` each infer a file's layout and return a `TextTable`. `pieces` cuts the text for the cores, `cell` tells what
//! a cell holds, `reader` reads the vectors with the help of `numbers`, and `columns` reads the other columns.

mod cell;
mod columns;
mod delimited;
mod grammar;
mod header;
mod json;
mod json_object;
mod json_syntax;
mod labels;
mod numbers;
mod pieces;
pub mod printed;
mod reader;
mod sample;
mod sniff;
mod table;

use bytes::Bytes;

use super::{decompress, options::ReadOptions};
use crate::{
    error::{Result, invalid},
    input::format_reader::FormatReader,
};

pub fn open(bytes: Bytes, extension: &str, options: ReadOptions) -> Result<Box<dyn FormatReader>> {
    // A UTF-8 byte order mark is dropped, and text with a UTF-16 one is converted to UTF-8.
    let text = match bytes[..] {
        [0xef, 0xbb, 0xbf, ..] => bytes.slice(3..),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            decompress::spool(encoding_rs_io::DecodeReaderBytes::new(&bytes[..]), options.memory, |_| bytes.len())?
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
    match options.labels {
        _ if opens_object || ["json", "jsonl", "ndjson"].contains(&extension) => json::open(text, extension, options),
        Some(expected) => labels::open(text, extension, expected),
        None => sniff::open(text, options.header),
    }
}
