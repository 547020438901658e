//! A file of labels, joined to the rows that it describes.

use std::path::{Path, PathBuf};

use arrow_array::ArrayRef;

use super::{
    entry::Entry,
    formats::{ExpectedLabels, ReadOptions},
    join::{IdColumn, Join, JoinSide},
    names::{self, NameIndex, listed},
    shards::Shards,
};
use crate::error::{Result, invalid};

pub struct LabelsFile {
    pub table: Shards,
    /// The index of the entry that holds the labels.
    pub labels: usize,
    pub join: Join,
}

/// Splits `FILE` or `FILE:COLUMN` into the path and the column, if the file exists. Either part may contain colons.
pub fn locate<'a>(labels: &'a str, base: &Path) -> Option<(PathBuf, Option<&'a str>)> {
    let splits = labels.match_indices(':').map(|(at, _)| (&labels[..at], Some(&labels[at + 1..])));
    let mut readings = [(labels, None)].into_iter().chain(splits).map(|(file, column)| (base.join(file), column));
    readings.find(|(file, _)| file.is_file())
}

impl LabelsFile {
    /// Opens `labels`, which is a file or `FILE:COLUMN` relative to `base`, and joins it to `ours`.
    pub fn open(ours: &JoinSide, labels: &str, base: &Path) -> Result<Self> {
        let (file, column) = locate(labels, base).ok_or_else(|| {
            let known = listed(ours.table.entries());
            let error = invalid!("the labels `{labels}` are neither a file nor a part of the input, which has {known}");
            ours.table.blame(error)
        })?;
        let expected = ExpectedLabels {
            rows: ours.rows,
            parent_rows: ours.subset.as_ref().map(|subset| subset.parent_rows),
            is_count_certain: ours.table.empty_rows() == 0,
            is_column_named: column.is_some(),
        };
        let table =
            Shards::open(&file, ReadOptions { labels: Some(expected), ..ReadOptions::new(ours.table.memory()) })?;
        let named = column.map(|column| NameIndex::new(table.entries()).require(column, "input.labels")).transpose();
        let named = named.map_err(|error| table.blame(error))?;

        // The arrays of an archive may differ in length. Our own length is preferred, and otherwise the longest.
        let lengths = || table.entries().iter().map(|entry| entry.rows);
        let usual = lengths().find(|&rows| rows == ours.rows).or(lengths().max()).unwrap_or(0);
        if let Some(labels) = named {
            table.entries()[labels].check_readable().map_err(|error| table.blame(error))?;
        }
        let rows = named.map_or(usual, |labels| table.entries()[labels].rows);
        if rows == 0
            && let [only] = table.entries()
        {
            only.check_readable().map_err(|error| table.blame(error))?;
        }
        let join = ours.join(&JoinSide { table: &table, rows, id: IdColumn::Automatic, non_ids: &[], subset: None })?;
        let labels = named.map_or_else(|| choose(table.entries(), &join), Ok).map_err(|error| table.blame(error))?;
        check_labels(&table.entries()[labels], rows).map_err(|error| table.blame(error))?;
        Ok(Self { table, labels, join })
    }

    /// Returns the number of rows in the file.
    pub fn rows(&self) -> usize {
        self.table.entries()[self.labels].rows
    }

    /// Reads the labels, in the order of the rows that they describe.
    pub fn labels(&self) -> Result<ArrayRef> {
        self.join.apply(&self.table.labels(self.labels)?)
    }
}

/// Fails unless the entry has one label for each of `rows` rows.
pub fn check_labels(entry: &Entry, rows: usize) -> Result<()> {
    entry.check_readable()?;
    match (entry.rows, entry.kind.width()) {
        (_, width @ 2..) => {
            Err(invalid!("`{}` has {width} values a row, but a label is one number or text", entry.name))
        }
        (found, _) if found != rows => {
            Err(invalid!("`{}` has {found} rows, but there are {rows} vectors. It needs one for each", entry.name))
        }
        _ => Ok(()),
    }
}

/// Chooses the column of labels: the only entry, or else the only one that is not an id, or else the only one that is
/// not the join key, or else the only one that is named like a class.
fn choose(entries: &[Entry], join: &Join) -> Result<usize> {
    let is_key = |at: usize| join.key.as_ref().is_some_and(|key| key.theirs == at);
    let is_id = |at: usize| is_key(at) || entries[at].is_index || names::is_id(&entries[at].name);
    let tests: [&dyn Fn(usize) -> bool; 4] =
        [&|_| true, &|at| !is_id(at), &|at| !is_key(at), &|at| names::is_class(&entries[at].name)];
    for test in tests {
        if let [only] = Vec::from_iter((0..entries.len()).filter(|&at| test(at)))[..] {
            return Ok(only);
        }
    }
    Err(invalid!("the labels could be any of {}. Choose one with --labels FILE:COLUMN", listed(entries)))
}
