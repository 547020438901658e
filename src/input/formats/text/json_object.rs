//! Rewrites a table that is one JSON object as JSON Lines, with one record for each row.
//!
//! pandas writes such objects in its orientations `columns`, `index`, `split` and `table`. Vector stores and web
//! services answer with lists under keys, and people save a dictionary of words and their vectors.

use bytes::Bytes;
use foldhash::HashMap;

use super::{
    cell::is_integer,
    json_syntax::{items, members},
};
use crate::{
    error::{Error, Result, invalid},
    files::damaged,
    input::{
        formats::{decompress::Spool, options::ReadOptions},
        limits, names,
    },
};

/// A key, with its quotes, and a value, both as they are written.
type JsonMember<'a> = (&'a [u8], &'a [u8]);

const INDEX: &[u8] = b"\"index\"";
const VECTOR: &[u8] = b"\"vector\"";
/// Lists under numbered keys are taken for columns if their length is at least this many times their number.
const MIN_COLUMN_ASPECT: usize = 16;

/// Returns the records, and whether their first key is an index that names the rows. Each `from_` function below
/// handles one layout and returns that flag.
pub fn as_records(object: &[u8], options: ReadOptions) -> Result<(Bytes, bool)> {
    let outer = members_of(object)?;
    let mut out = RecordWriter { spool: Spool::new(), pending: vec![], stored: object.len(), memory: options.memory };
    let find = |key: &[u8]| outer.iter().find(|(other, _)| *other == key).map(|&(_, value)| value);
    let is_array = |value: &&[u8]| value.starts_with(b"[");
    let has_index = if let Some(names) = find(b"\"columns\"").filter(is_array)
        && let Some(rows) = find(b"\"data\"").filter(is_array)
    {
        from_split(names, find(INDEX), rows, &mut out)?
    } else if !outer.is_empty() && outer.iter().all(|(_, value)| value.starts_with(b"{")) {
        from_objects(&outer, options.header, &mut out)?
    } else {
        from_lists(
            &Vec::from_iter(outer.iter().copied().filter(|(_, value)| is_array(value))),
            options.header,
            &mut out,
        )?
    };
    out.spool.write(&out.pending)?;
    Ok((out.spool.finish()?, has_index))
}

/// Writes records to a spool, within the limit on how much a file may expand.
struct RecordWriter {
    spool: Spool,
    pending: Vec<u8>,
    /// The size of the original object in bytes.
    stored: usize,
    memory: usize,
}

impl RecordWriter {
    fn add<'a>(&mut self, members: impl IntoIterator<Item = JsonMember<'a>>) -> Result<()> {
        self.pending.push(b'{');
        for (key, value) in members {
            [key, b":", value, b","].iter().for_each(|part| self.pending.extend_from_slice(part));
        }
        self.pending.pop_if(|last| *last == b',');
        self.pending.extend_from_slice(b"}\n");
        if self.pending.len() > 1 << 18 {
            self.spool.write(&std::mem::take(&mut self.pending))?;
            limits::check_unpacked(self.spool.written, self.stored, self.memory)?;
        }
        Ok(())
    }
}

/// Rewrites pandas' `split` orientation, which has the column names, perhaps an index, and a list for each row.
fn from_split(names: &[u8], index: Option<&[u8]>, rows: &[u8], out: &mut RecordWriter) -> Result<bool> {
    let quoted = |name: &[u8]| if name.starts_with(b"\"") { name.to_vec() } else { [b"\"", name, b"\""].concat() };
    let names = Vec::from_iter(items_of(names)?.into_iter().map(quoted));
    let index = index.map(items_of).transpose()?;
    for (number, row) in items_of(rows)?.into_iter().enumerate() {
        let values = items_of(row)?;
        let name = index.as_ref().and_then(|index| index.get(number));
        if values.len() != names.len() {
            return Err(invalid!(
                "row {number} (counting from 0) has {} values for {} columns",
                values.len(),
                names.len()
            ));
        }
        out.add(name.map(|&name| (INDEX, name)).into_iter().chain(names.iter().map(Vec::as_slice).zip(values)))?;
    }
    Ok(index.is_some())
}

/// Rewrites pandas' `columns` orientation, in which each member is a column, or its `index` orientation, in which each
/// is a row. `are_columns` is what the user said, if anything.
fn from_objects(outer: &[JsonMember], are_columns: Option<bool>, out: &mut RecordWriter) -> Result<bool> {
    let inner = outer.iter().map(|(_, object)| members_of(object)).collect::<Result<Vec<_>>>()?;
    let evidence = || {
        let are_row_numbers = |members: &[JsonMember]| members.iter().all(|(key, _)| bare(key).is_some());
        if is_mixed(
            inner.iter().filter_map(|members| members.iter().map(|&(_, value)| value).find(|value| *value != b"null")),
        ) {
            Some(true)
        } else if is_mixed(inner[0].iter().map(|&(_, value)| value)) {
            Some(false)
        } else if are_row_numbers(outer) != are_row_numbers(&inner[0]) {
            Some(are_row_numbers(&inner[0]))
        } else if outer.len() <= inner[0].len() {
            // `columns` is pandas' default orientation, and a table usually has more rows than columns.
            Some(true)
        } else {
            (!are_row_numbers(outer) && (are_numbered(&inner[0]) || inner[0].len() == 1)).then_some(false)
        }
    };
    let name = |key| (INDEX, bare(key).unwrap_or(key));
    if !are_columns.or_else(evidence).ok_or_else(unclear_keys)? {
        for (&(key, _), members) in outer.iter().zip(inner) {
            out.add([name(key)].into_iter().chain(members))?;
        }
        return Ok(true);
    }
    // The values of a row are matched by its key, whatever their order within each column.
    let mut places = HashMap::default();
    let mut rows = Vec::<Vec<JsonMember>>::new();
    for (&(column, _), members) in outer.iter().zip(inner) {
        for (key, value) in members {
            let place = *places.entry(key).or_insert(rows.len());
            if place == rows.len() {
                rows.push(vec![name(key)]);
            }
            rows[place].push((column, value));
        }
    }
    for row in rows {
        out.add(row)?;
    }
    Ok(true)
}

/// Rewrites lists under keys, which are either the columns, or one list of records, or a vector for each key.
fn from_lists(outer: &[JsonMember], are_columns: Option<bool>, out: &mut RecordWriter) -> Result<bool> {
    let first = outer.first().map(|(_, list)| items_of(list)).transpose()?.ok_or_else(|| {
        invalid!("it is one JSON object that holds no list of rows. Write a list of records, or one record to a line")
    })?;
    let is_flat = |(_, list): &JsonMember| matches!(list[1..].trim_ascii_start().first(), Some(b'-' | b'0'..=b'9'));
    if outer.len() > 1 && outer.iter().all(is_flat) {
        let evidence = if are_numbered(outer) {
            (first.len() >= MIN_COLUMN_ASPECT * outer.len()).then_some(true)
        } else {
            (outer.len() > first.len()).then_some(false)
        };
        if !are_columns.or(evidence).ok_or_else(unclear_keys)? {
            for &(key, list) in outer {
                out.add([(INDEX, key), (VECTOR, list)])?;
            }
            return Ok(true);
        }
    }
    let mut columns = outer.iter().map(|&(key, list)| Ok((key, items_of(list)?))).collect::<Result<Vec<_>>>()?;
    let rows = columns.iter().map(|(_, values)| values.len()).max().unwrap_or(0);
    // A short list of strings beside the table is metadata, such as the fields that a query asked for.
    columns.retain(|(_, values)| 2 * values.len() > rows || values.iter().any(|value| !value.starts_with(b"\"")));
    if let Some((key, values)) = columns.iter().find(|(_, values)| values.len() != rows) {
        let key = String::from_utf8_lossy(key);
        return Err(invalid!(
            "its list {key} has {} items, and the longest has {rows}. Keep only lists with one for each row",
            values.len()
        ));
    }
    for row in 0..rows {
        match &columns[..] {
            [(_, records)] if records[row].starts_with(b"{") => out.add(members_of(records[row])?)?,
            _ => out.add(columns.iter().map(|(key, values)| (*key, values[row])))?,
        }
    }
    Ok(false)
}

/// Returns whether values differ in type, as those of a row may and those of a column do not.
fn is_mixed<'a>(values: impl Iterator<Item = &'a [u8]>) -> bool {
    let mut types =
        values.filter(|value| *value != b"null").map(|value| b"\"[{".iter().position(|opener| *opener == value[0]));
    types.next().is_some_and(|first| types.any(|other| other != first))
}

/// Returns whether most keys end with a number, as `PC1` does.
fn are_numbered(members: &[JsonMember]) -> bool {
    let is_numbered =
        |(key, _): &&JsonMember| str::from_utf8(key).is_ok_and(|key| names::numbered(key.trim_matches('"')).is_some());
    2 * members.iter().filter(is_numbered).count() > members.len()
}

/// Returns a key without its quotes, if it is a whole number.
fn bare(key: &[u8]) -> Option<&[u8]> {
    Some(&key[1..key.len() - 1]).filter(|digits| is_integer(digits))
}

fn members_of(object: &[u8]) -> Result<Vec<JsonMember<'_>>> {
    let mut found = vec![];
    members(object, |_, key, value| found.push((key, value))).ok_or_else(malformed)?;
    Ok(found)
}

fn items_of(array: &[u8]) -> Result<Vec<&[u8]>> {
    items(array).ok_or_else(malformed)
}

fn malformed() -> Error {
    damaged(format_args!("it is not a table in valid JSON, nested at most {} deep", limits::NESTING))
}

fn unclear_keys() -> Error {
    invalid!(
        "its outer keys could name the columns or the rows. Say --header=true for columns, or --header=false for rows"
    )
}
