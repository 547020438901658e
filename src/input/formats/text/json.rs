//! JSON records: one to a line, one after another as jq prints them, or all in one array.
//!
//! Only the extent of each value is found here, which `memchr` does several times faster than a
//! parser that validates them. Numbers and strings are checked when they are read.

use std::{borrow::Cow, collections::HashMap, ops::Range};

use bytes::Bytes;
use memchr::{memchr2, memchr3};
use rayon::prelude::*;

use super::{
    Grammar,
    cell::{
        Cell, {self},
    },
    json_object,
    pieces::{
        Piece, {self},
    },
    reader::Text,
};
use crate::{
    error::{Result, invalid},
    input::{
        formats::{Hints, arrays::sole_name, damaged},
        limits,
        source::{Entry, EntryKind, FormatReader},
    },
    vectors::check_shape,
};

/// A record is an object, or else any value, which is then the only cell.
#[derive(Default)]
struct Json {
    /// Whether records may span lines, as those in an array do.
    spans_lines: bool,
    /// The keys as they are written, in order of appearance. Empty if the records are not objects.
    keys: Vec<Vec<u8>>,
    columns: HashMap<Vec<u8>, usize>,
}

pub fn open(text: Bytes, extension: &str, hints: Hints) -> Result<Box<dyn FormatReader>> {
    let text = text.slice_ref(text.trim_ascii_end());
    let start = text.len() - text.trim_ascii_start().len();
    let first = value_length(&text[start..], usize::MAX).map(|length| &text[start..start + length]);
    let is_one_value = first.is_some_and(|first| start + first.len() == text.len());
    let in_array = text[start..]
        .strip_prefix(b"[")
        .is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{") || (extension == "json" && is_one_value));
    let table = if in_array {
        let records = text.strip_suffix(b"]").ok_or_else(|| damaged("its array is not closed"))?;
        records_in("JSON", text.slice_ref(records), start + 1, true, hints)
    } else if is_one_value && text[start] == b'{' && !["jsonl", "ndjson"].contains(&extension) {
        let (records, index) = json_object::as_records(&text[start..], hints)?;
        let mut table = records_in("JSON", records, 0, true, hints)?;
        table.entries.iter_mut().take(index.into()).for_each(|index| (index.is_index, index.is_unnamed) = (true, true));
        Ok(Text { is_rewritten: true, ..table })
    } else {
        records_in("JSON Lines", text.clone(), start, first.is_some_and(|first| first.contains(&b'\n')), hints)
    };
    Ok(Box::new(table?))
}

/// The reader of the records that `text` has from `start` on.
fn records_in(format: &'static str, text: Bytes, start: usize, spans_lines: bool, hints: Hints) -> Result<Text<Json>> {
    let mut json = Json { spans_lines, ..Json::default() };
    let sample = pieces::sample(&json, &text, start)?;
    let pieces = pieces::cut(&json, &text, start)?;
    json.learn_keys(&text, &pieces)?;

    let names = json.keys.iter().map(|key| cell::name(json.content(key)));
    let names: Vec<_> = if json.keys.is_empty() { vec![sole_name(hints).into()] } else { names.collect() };
    let columns = names.into_iter().map(|name| Entry::new(name, 0, EntryKind::Other)).collect();
    let mut table = Text::new(format, text, json, pieces, columns);
    let mut cells = vec![vec![]; table.entries.len()];
    for record in sample {
        let json = &table.grammar;
        let split =
            json.cells(&table.text[record.clone()], |column, raw| cells[column].push(Cell::of(json, raw, false)));
        split.map_err(|fault| invalid!("{} {fault}", table.place_of(record.start)))?;
    }
    table.entries.iter_mut().zip(&cells).for_each(|(entry, cells)| entry.kind = cell::kind(cells));
    table.judge_unseen_columns(|column| cells[column].iter().all(|cell| *cell == Cell::Empty));
    Ok(table)
}

impl Json {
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

impl Grammar for Json {
    const QUOTED_NUMBERS: bool = false;

    fn record(&self, text: &[u8], from: usize) -> Option<(Range<usize>, usize)> {
        let start = from + text[from..].iter().position(|&byte| byte != b',' && !byte.is_ascii_whitespace())?;
        let rest = &text[start..text.len().min(start + limits::LINE + 1)];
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
        let whole = if self.keys.is_empty() && !record.starts_with(b"{") {
            (value_length(record, limits::NESTING) == Some(record.len())).then(|| visit(0, record))
        } else {
            let mut seen = Vec::with_capacity(self.keys.len().min(record.len()));
            let whole = members(record, |place, key, value| {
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
            whole
        };
        whole.ok_or_else(|| format!("is not one whole JSON record, nested at most {} deep", limits::NESTING))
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

/// Passes the place, key and value of each member of an object to `visit`. `None` if it is malformed.
pub fn members<'a>(object: &'a [u8], mut visit: impl FnMut(usize, &'a [u8], &'a [u8])) -> Option<()> {
    let mut rest = object.strip_prefix(b"{")?.trim_ascii_start();
    let take_value = |rest: &mut &'a [u8]| {
        let (value, after) = rest.split_at(value_length(rest, limits::NESTING)?);
        *rest = after.trim_ascii_start();
        Some(value)
    };
    let mut place = 0;
    while rest.starts_with(b"\"") {
        let key = take_value(&mut rest)?;
        rest = rest.strip_prefix(b":")?.trim_ascii_start();
        visit(place, key, take_value(&mut rest)?);
        place += 1;
        let Some(more) = rest.strip_prefix(b",") else { break };
        rest = more.trim_ascii_start();
    }
    matches!(rest.trim_ascii_end(), b"}" | b"},").then_some(())
}

/// The items of an array. `None` if it is malformed.
pub fn items(array: &[u8]) -> Option<Vec<&[u8]>> {
    let (mut rest, mut items) = (array.strip_prefix(b"[")?.strip_suffix(b"]")?.trim_ascii(), vec![]);
    while !rest.is_empty() {
        items.push(rest.split_off(..value_length(rest, limits::NESTING)?)?);
        rest = rest.trim_ascii_start();
        rest = if rest.is_empty() { rest } else { rest.strip_prefix(b",")?.trim_ascii_start() };
    }
    Some(items)
}

/// The length of the value that `text` begins with, unless it is cut short or nests more than `deepest`.
fn value_length(text: &[u8], deepest: usize) -> Option<usize> {
    let (open, close) = match text.first()? {
        b'"' => return string_length(text),
        b'[' => (b'[', b']'),
        b'{' => (b'{', b'}'),
        _ => {
            let length = text.iter().position(|byte| b",]}".contains(byte) || byte.is_ascii_whitespace());
            return Some(length.unwrap_or(text.len())).filter(|&length| length > 0);
        }
    };
    let (mut depth, mut at) = (1, 1);
    while depth > 0 {
        at += memchr3(open, close, b'"', &text[at..])?;
        match text[at] {
            b'"' => at += string_length(&text[at..])? - 1,
            byte if byte == close => depth -= 1,
            _ if depth == deepest => return None,
            _ => depth += 1,
        }
        at += 1;
    }
    Some(at)
}

fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}
