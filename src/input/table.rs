//! A table read for its columns alone, such as a finished map.

use std::path::Path;

use arrow_array::ArrayRef;

use super::{Selection, choose, formats::Hints, shards::Shards, source::Entry};
use crate::error::{Error, Result, invalid};

/// The key of a result's schema metadata that names its column of labels.
pub const LABELS_KEY: &str = "qvis.labels";

pub struct Table(Shards);

impl Table {
    pub fn open(path: &Path) -> Result<Self> {
        Shards::open(path, Hints::default()).map(Self)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.entries().iter().any(|entry| entry.name == name)
    }

    /// The column that the file declares to be its labels.
    pub fn labels(&self) -> Option<&str> {
        self.0.first().labels().filter(|name| self.has(name))
    }

    /// The names that `patterns` match. An error says that `setting` gave them.
    pub fn matching(&self, patterns: &[String], setting: &str) -> Result<Vec<&str>> {
        let entries = choose::matching(self.0.entries(), patterns, setting).map_err(|error| self.blame(error))?;
        Ok(entries.into_iter().map(|entry| self.0.entries()[entry].name.as_str()).collect())
    }

    /// Columns of one length. An error says that `user` needs them.
    pub fn columns(&self, names: &[&str], user: &str) -> Result<Vec<ArrayRef>> {
        let entries = self.0.entries();
        let find = |name: &&str| {
            let is_wanted = |entry: &Entry| entry.name == *name && entry.rows == entries[0].rows;
            let known = || choose::listed(entries);
            let entry = entries.iter().position(is_wanted);
            let entry =
                entry.ok_or_else(|| invalid!("{user} needs a column `{name}`, but there is only {}", known()))?;
            entries[entry].check_readable().map(|()| entry)
        };
        self.0.columns(&names.iter().map(find).collect::<Result<Vec<_>>>().map_err(|error| self.blame(error))?)
    }

    /// The name and values of labels for `rows` of this table's rows, from a file or `FILE:COLUMN`.
    pub fn beside(&self, labels: &str, rows: usize) -> Result<(String, ArrayRef)> {
        let selection = Selection { labels: Some(labels.into()), ..Selection::default() };
        let (side, entry) = open_labels(&self.0, &selection, Path::new(""), rows)?;
        let Entry { name, rows: found, kind, .. } = &side.entries()[entry];
        if (*found, kind.width()) != (rows, 1) {
            let width = kind.width();
            return Err(side.blame(invalid!("`{name}` has {found} × {width} values, but there are {rows} points")));
        }
        Ok((name.clone(), side.columns(&[entry])?.remove(0)))
    }

    /// Names the file in an error.
    pub fn blame(&self, error: Error) -> Error {
        self.0.blame(error)
    }
}

/// The file of labels that `selection` names for `data`, and which of its entries they are.
pub(super) fn open_labels(data: &Shards, selection: &Selection, base: &Path, rows: usize) -> Result<(Shards, usize)> {
    let (file, column) = selection.labels_file(base).ok_or_else(|| {
        let (name, known) = (selection.labels.as_deref().unwrap_or_default(), choose::listed(data.entries()));
        data.blame(invalid!("the labels `{name}` are neither a file nor a part of the input, which has {known}"))
    })?;
    let side = Shards::open(&file, Hints { labels: Some(rows), header: None })?;
    let labels = choose::labels(side.entries(), column).map_err(|error| side.blame(error))?;
    Ok((side, labels))
}
