//! Reads JSON records, which stand one to a line, one after another as jq prints them, or all in one array.

use std::{borrow::Cow, collections::HashMap, ops::Range};

use bytes::Bytes;
use memchr::memchr2;
use rayon::prelude::*;

use super::{
    cell::{self, Cell},
    grammar::Grammar,
    json_object,
    json_syntax::{members, value_length},
    pieces::{self, Piece},
    table::TextTable,
};
use crate::{
    error::{Result, invalid},
    files::damaged,
    input::{
        entry::{Entry, EntryKind},
        format_reader::FormatReader,
        formats::{arrays::default_array_name, options::ReadOptions},
        limits,
    },
    vectors::check_shape,
};

/// The grammar of JSON records. A record is either an object with a cell for each key, or another value, which is its
/// only cell.
#[derive(Default)]
struct JsonGrammar {
    /// Whether records may span lines, as those in an array do.
    spans_lines: bool,
    /// The keys as they are written, in order of appearance. The list is empty if the records are not objects.
    keys: Vec<Vec<u8>>,
    /// The index of each key in `keys`.
    columns: HashMap<Vec<u8>, usize>,
}

pub fn open(text: Bytes, extension: &str, options: ReadOptions) -> Result<Box<dyn FormatReader>> {
    let text = text.slice_ref(text.trim_ascii_end());
    let start = text.len() - text.trim_ascii_start().len();
    let first = value_length(&text[start..], usize::MAX).map(|length| &text[start..start + length]);
    let is_one_value = first.is_some_and(|first| start + first.len() == text.len());
    let in_array = text[start..]
        .strip_prefix(b"[")
        .is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{") || (extension == "json" && is_one_value));
    let table = if in_array {
        let records = text.strip_suffix(b"]").ok_or_else(|| damaged("its array is not closed"))?;
        records_in("JSON", text.slice_ref(records), start + 1, true, options)
    } else if is_one_value && text[start] == b'{' && !["jsonl", "ndjson"].contains(&extension) {
        let (records, has_index) = json_object::as_records(&text[start..], options)?;
        let mut table = records_in("JSON", records, 0, true, options)?;
        if has_index && let Some(index) = table.entries.first_mut() {
            index.is_index = true;
            index.is_unnamed = true;
        }
        Ok(TextTable { is_rewritten: true, ..table })
    } else {
        records_in("JSON Lines", text.clone(), start, first.is_some_and(|first| first.contains(&b'\n')), options)
    };
    Ok(Box::new(table?))
}

/// Returns the table of the records that `text` has from the byte `start` on.
fn records_in(
    format: &'static str,
    text: Bytes,
    start: usize,
    spans_lines: bool,
    options: ReadOptions,
) -> Result<TextTable<JsonGrammar>> {
    let mut json = JsonGrammar { spans_lines, ..JsonGrammar::default() };
    let sample = pieces::sample(&json, &text, start)?;
    let pieces = pieces::cut(&json, &text, start)?;
    json.learn_keys(&text, &pieces)?;

    let names = json.keys.iter().map(|key| cell::name(json.content(key)));
    let names: Vec<_> = if json.keys.is_empty() { vec![default_array_name(options).into()] } else { names.collect() };
    let columns = names.into_iter().map(|name| Entry::new(name, 0, EntryKind::Other)).collect();
    let mut table = TextTable::new(format, text, json, pieces, columns);
    let mut cells = vec![vec![]; table.entries.len()];
    for record in sample {
        let json = &table.grammar;
        let split =
            json.cells(&table.text[record.clone()], |column, raw| cells[column].push(Cell::of(json, raw, false)));
        split.map_err(|fault| invalid!("{} {fault}", table.describe_record(record.start)))?;
    }
    table.entries.iter_mut().zip(&cells).for_each(|(entry, cells)| entry.kind = cell::kind(cells));
    table.infer_unseen_columns(|column| cells[column].iter().all(|cell| *cell == Cell::Empty));
    Ok(table)
}

impl JsonGrammar {
    /// Finds the keys of all records, since any of them may be the first to have one.
    fn learn_keys(&mut self, text: &[u8], pieces: &[Piece]) -> Result<()> {
        let keys_of = |piece: &Piece| {
            let mut found = HashMap::new();
            for record in piece.records(self, text) {
                // A bad record is reported when the columns are read.
                _ = members(&text[record], |_, key, _| {
                    let count = found.len();
                    found.entry(key).or_insert(count);
                });
            }
            let mut keys: Vec<_> = found.into_iter().collect();
            keys.sort_by_key(|&(_, order)| order);
            keys
        };
        for (key, _) in pieces.par_iter().flat_map_iter(keys_of).collect::<Vec<_>>() {
            if !self.columns.contains_key(key) {
                self.columns.insert(key.into(), self.keys.len());
                self.keys.push(key.into());
                check_shape(1, self.keys.len())?;
            }
        }
        Ok(())
    }
}

impl Grammar for JsonGrammar {
    const QUOTED_NUMBERS: bool = false;

    fn record(&self, text: &[u8], from: usize) -> Option<(Range<usize>, usize)> {
        let start = from + text[from..].iter().position(|&byte| byte != b',' && !byte.is_ascii_whitespace())?;
        let rest = &text[start..text.len().min(start + limits::MAX_LINE_BYTES + 1)];
        let length = self
            .spans_lines
            .then(|| value_length(rest, limits::NESTING))
            .flatten()
            .or_else(|| memchr2(b'\n', b'\r', rest));
        let end = start + length.unwrap_or(rest.len());
        Some((start..end, end))
    }

    fn cells<'a>(&self, record: &'a [u8], mut visit: impl FnMut(usize, &'a [u8])) -> Result<(), String> {
        let record = record.trim_ascii_end();
        let record = record.strip_suffix(b",").unwrap_or(record);
        let is_whole = if self.keys.is_empty() && !record.starts_with(b"{") {
            let is_whole = value_length(record, limits::NESTING) == Some(record.len());
            if is_whole {
                visit(0, record);
            }
            is_whole
        } else {
            let mut seen = Vec::with_capacity(self.keys.len().min(record.len()));
            let outcome = members(record, |place, key, value| {
                // Most records have their keys in the order of the first.
                let column =
                    if self.keys.get(place).is_some_and(|usual| usual == key) { place } else { self.columns[key] };
                seen.push(column);
                visit(column, value);
            });
            seen.sort_unstable();
            if !seen.is_sorted_by(|a, b| a < b) {
                return Err("has a key twice".into());
            }
            outcome.is_some()
        };
        if is_whole {
            Ok(())
        } else {
            Err(format!("is not one whole JSON record, nested at most {} deep", limits::NESTING))
        }
    }

    fn content<'a>(&self, cell: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        match cell {
            b"null" => None,
            [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => Some(inner.into()),
            // A string with a bad escape, such as half a surrogate pair, is kept as it is written.
            [b'"', inner @ .., b'"'] => {
                Some(serde_json::from_slice(cell).map_or(inner.into(), |text: String| text.into_bytes().into()))
            }
            _ => Some(cell.into()),
        }
    }
}
