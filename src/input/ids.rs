//! One column of row ids, and its comparison with another table's.

use std::{collections::hash_map::Entry, hash::Hash};

use arrow_array::{Array, ArrayRef, Int64Array, LargeBinaryArray, UInt32Array, cast::AsArray};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::DataType;
use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;

use super::columns::in_utc;

/// Ids in a form that does not depend on how their file stores them.
#[derive(Clone, PartialEq)]
pub enum Ids {
    Numbers(Int64Array),
    Text(LargeBinaryArray),
}

/// How the ids of two tables, ours and theirs, correspond.
pub struct IdComparison {
    /// For each of our rows, the number of their row with the same id, or null.
    pub rows: UInt32Array,
    /// Why our column cannot serve as ids, in words that follow its name.
    pub our_flaw: Option<String>,
    /// Why their column cannot serve as ids, in the same form.
    pub their_flaw: Option<String>,
    /// The numbers of their rows whose ids we lack.
    pub unmatched: Vec<usize>,
}

/// A look-up table from an id to its row.
struct IdIndex<K> {
    /// The first row that has each id.
    rows: HashMap<K, u32>,
    /// The first missing or repeated id, worded to follow the column's name.
    flaw: Option<String>,
}

impl Ids {
    /// Converts a column to ids. Returns `None` for values that cannot be ids, such as fractions and lists.
    pub fn new(column: &ArrayRef) -> Option<Self> {
        let strictly =
            |to: &DataType| cast_with_options(column, to, &CastOptions { safe: false, ..Default::default() });
        match column.data_type() {
            DataType::Dictionary(_, values) => Self::new(&cast(column, values).ok()?),
            number if number.is_numeric() => match strictly(&DataType::Int64) {
                Ok(whole) if *cast(&whole, number).ok()? == **column => {
                    Some(Self::Numbers(whole.as_primitive().clone()))
                }
                _ if number.is_integer() => Self::text(column),
                _ => None,
            },
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
                Some(Self::Text(strictly(&DataType::LargeBinary).ok()?.as_binary().clone()))
            }
            other if other.is_nested() || [DataType::Boolean, DataType::Null].contains(other) => None,
            _ => Self::text(&in_utc(column).ok()?),
        }
    }

    fn text(column: &dyn Array) -> Option<Self> {
        Some(Self::Text(cast(column, &DataType::LargeUtf8).ok()?.as_string::<i64>().clone().into()))
    }

    /// Returns whether the ids merely count the rows, from 0 or from 1.
    pub fn are_row_numbers(&self) -> bool {
        let Self::Numbers(numbers) = self else { return false };
        (0..=1).any(|first| numbers.iter().zip(first..).all(|(id, count)| id == Some(count)))
    }

    /// Describes the first missing or repeated id, in words that follow the column's name.
    pub fn flaw(&self) -> Option<String> {
        match self {
            Self::Numbers(numbers) => self.index(numbers.iter()).flaw,
            Self::Text(text) => self.index(text.iter()).flaw,
        }
    }

    /// Matches these ids with `theirs`. If one side has numbers and the other text, both are compared as text.
    pub fn compare(&self, theirs: &Self) -> IdComparison {
        match (self, theirs) {
            (Self::Numbers(ours), Self::Numbers(other)) => self.compare_keys(ours.iter(), theirs, other.iter()),
            (Self::Text(ours), Self::Text(other)) => self.compare_keys(ours.iter(), theirs, other.iter()),
            _ => self.as_text().compare(&theirs.as_text()),
        }
    }

    /// Returns the row that has each of the `wanted` ids, which may repeat, or null where no row has it.
    pub fn find(&self, wanted: &Self) -> UInt32Array {
        match (self, wanted) {
            (Self::Numbers(ours), Self::Numbers(wanted)) => {
                look_up(&self.index(ours.iter()).rows, wanted.iter()).into()
            }
            (Self::Text(ours), Self::Text(wanted)) => look_up(&self.index(ours.iter()).rows, wanted.iter()).into(),
            _ => self.as_text().find(&wanted.as_text()),
        }
    }

    /// Formats the id of a row for a message.
    pub fn shown(&self, row: usize) -> String {
        match self {
            Self::Numbers(numbers) => format!("`{}`", numbers.value(row)),
            Self::Text(text) => format!("`{:.60}`", String::from_utf8_lossy(text.value(row))),
        }
    }

    fn as_text(&self) -> Self {
        match self {
            Self::Numbers(numbers) => Self::text(numbers).expect("whole numbers can be printed"),
            Self::Text(_) => self.clone(),
        }
    }

    fn index<K: Hash + Eq>(&self, ids: impl ExactSizeIterator<Item = Option<K>>) -> IdIndex<K> {
        let mut rows = HashMap::with_capacity(ids.len());
        let mut flaw = None;
        for (row, id) in ids.enumerate() {
            match id.map(|id| rows.entry(id)) {
                Some(Entry::Vacant(place)) => _ = place.insert(row as u32),
                Some(Entry::Occupied(first)) => _ = flaw.get_or_insert_with(|| self.repeated(*first.get(), row)),
                None => _ = flaw.get_or_insert_with(|| missing(row)),
            }
        }
        IdIndex { rows, flaw }
    }

    fn compare_keys<K: Hash + Eq + Send + Sync>(
        &self,
        our_keys: impl ExactSizeIterator<Item = Option<K>>,
        theirs: &Self,
        their_keys: impl Iterator<Item = Option<K>>,
    ) -> IdComparison {
        let mut rows = vec![None; our_keys.len()];
        let mut unmatched = vec![];
        let mut their_flaw = None;
        let IdIndex { rows: index, flaw: our_flaw } = self.index(our_keys);
        for (their_row, our_row) in look_up(&index, their_keys).into_iter().enumerate() {
            if let Some(our_row) = our_row {
                if let Some(earlier) = rows[our_row as usize].replace(their_row as u32) {
                    their_flaw.get_or_insert_with(|| theirs.repeated(earlier, their_row));
                }
            } else if theirs.is_missing(their_row) {
                their_flaw.get_or_insert_with(|| missing(their_row));
            } else {
                unmatched.push(their_row);
            }
        }
        IdComparison { rows: rows.into(), our_flaw, their_flaw, unmatched }
    }

    fn is_missing(&self, row: usize) -> bool {
        match self {
            Self::Numbers(numbers) => numbers.is_null(row),
            Self::Text(text) => text.is_null(row),
        }
    }

    fn repeated(&self, first: u32, row: usize) -> String {
        format!("repeats {} in rows {first} and {row} (counting from 0)", self.shown(row))
    }
}

fn missing(row: usize) -> String {
    format!("has no id in row {row} (counting from 0)")
}

fn look_up<K: Hash + Eq + Send + Sync>(
    index: &HashMap<K, u32>,
    ids: impl Iterator<Item = Option<K>>,
) -> Vec<Option<u32>> {
    Vec::from_iter(ids).par_iter().map(|id| index.get(id.as_ref()?).copied()).collect()
}
