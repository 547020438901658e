//! A table that is read for its columns, such as a finished map.

use std::path::Path;

use arrow_array::{UInt32Array, cast::AsArray};
use arrow_schema::DataType;

use super::{
    Column, Columns, Input, Join,
    budget::MemoryBudget,
    choose, columns,
    entry::{Entry, EntryKind},
    features,
    formats::ReadOptions,
    join::{IdColumn, JoinSide, Subset},
    labels_file::LabelsFile,
    names::{NameIndex, listed},
    shards::Shards,
};
use crate::{
    error::{Error, Result, invalid},
    files::Sidecar,
    matrix::Matrix,
    vectors::Vectors,
};

/// The key of a result's metadata that names its column of labels.
pub const LABELS_KEY: &str = "qvis.labels";
const AXES: [&str; 3] = ["x", "y", "z"];

pub struct TableFile {
    shards: Shards,
    /// The metadata that qvis kept beside the file, if it wrote the file in a format that has no room for any.
    sidecar: Option<Sidecar>,
}

/// A map's points, and the entries of its table that they were read from.
pub struct MapPoints {
    pub positions: Matrix<f32>,
    entries: Vec<usize>,
}

impl TableFile {
    /// The usual remedy for a table whose map is unclear.
    pub const NAME_THE_COORDINATES: &str = "Name the map's two or three columns, or its array, with --coordinates";

    /// Opens a file, a folder or a glob. No single read takes more than `memory` bytes.
    pub fn open(path: &Path, memory: usize) -> Result<Self> {
        Ok(Self { shards: Shards::open(path, ReadOptions::new(memory))?, sidecar: Sidecar::of_unchanged(path) })
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// Returns the value of `key` in the file's metadata or its sidecar. The metadata of several shards is ignored.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        let beside = || self.sidecar.as_ref()?.metadata.get(key).map(String::as_str);
        self.shards.first().metadata(key).filter(|_| self.shards.count() == 1).or_else(beside)
    }

    /// Returns whether the file is known to be as qvis wrote it, and so to have its rows in their original order.
    pub fn is_as_written(&self) -> bool {
        self.sidecar.is_some()
    }

    /// Returns the name of the column that the file declares to be its labels.
    pub fn labels(&self) -> Option<&str> {
        self.metadata(LABELS_KEY).filter(|name| self.has(name))
    }

    /// Returns the names that `patterns` match. An error says that `setting` gave the patterns.
    pub fn matching(&self, patterns: &[String], setting: &str) -> Result<Vec<&str>> {
        let entries = self.shards.entries();
        let matches = NameIndex::new(entries).matching(patterns, setting).map_err(|error| self.blame(error))?;
        Ok(matches.included_or(0..entries.len()).into_iter().map(|entry| entries[entry].name.as_str()).collect())
    }

    /// Reads the named columns, which must have `rows` rows. If one is missing, the error says that `user` needs it.
    pub fn columns(&self, names: &[&str], rows: usize, user: &str) -> Result<Vec<Column>> {
        let entries = self.shards.entries();
        let lookup = NameIndex::new(self.shards.entries());
        let find = |name: &&str| {
            let entry = lookup.find(name).filter(|&entry| entries[entry].rows == rows);
            entry.ok_or_else(|| {
                self.blame(invalid!("{user} needs a column `{name}`, but there is only {}", listed(entries)))
            })
        };
        self.read(&names.iter().map(find).collect::<Result<Vec<_>>>()?)
    }

    /// Reads one column as [`Self::columns`] does, but keeps the spelling of numbers, since they are to name classes.
    pub fn classes(&self, name: &str, rows: usize, user: &str) -> Result<Column> {
        let entry = self.find(name).filter(|&entry| self.shards.entries()[entry].rows == rows);
        let Some(entry) = entry else { return Ok(self.columns(&[name], rows, user)?.remove(0)) };
        Ok(Column {
            name: name.into(),
            values: self.shards.labels(entry)?,
            is_ordered: self.shards.entries()[entry].is_ordered,
        })
    }

    /// Reads every column that has a value for each of the `points`, except their coordinates and the columns whose
    /// names `except` accepts.
    pub fn other_columns(&self, points: &MapPoints, except: impl Fn(&str) -> bool) -> Result<Columns> {
        let entries = self.shards.entries();
        let is_other = |&at: &usize| {
            let Entry { name, rows, kind, .. } = &entries[at];
            *rows == points.positions.rows()
                && !matches!(kind, EntryKind::Unsupported(_))
                && !points.entries.contains(&at)
                && !except(name)
        };
        // A column of lists in a table describes the rows as any other does, but an archive's other matrices are
        // separate data.
        let is_column = |&at: &usize| self.shards.first().is_table() || entries[at].kind.is_carried_by_default();
        let mut columns = self.read(&Vec::from_iter((0..entries.len()).filter(is_other).filter(is_column)))?;
        let names = columns::distinct_names(columns.iter().map(|column| column.name.as_str()));
        columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
        Ok(Columns { columns, labels: self.labels().map(String::from) })
    }

    /// Reads the map in this table. It is the `named` columns or array, or else `x`, `y` and perhaps `z`, or else the
    /// only array or series with two or three numbers a row. An error ends with `remedy`.
    pub fn points(&self, named: Option<&[String]>, remedy: &str) -> Result<MapPoints> {
        let entries = match named {
            Some(_) => choose::vectors(&self.shards, named, &[]).map_err(|error| self.blame(error))?.entries,
            None => self.coordinates().map_err(|unclear| self.blame(invalid!("{unclear}. {remedy}")))?,
        };
        let shape = self.shards.shape(&entries)?;
        if !(2..=3).contains(&shape.dimension) {
            let chosen = listed(entries.iter().map(|&entry| &self.shards.entries()[entry]));
            return Err(
                self.blame(invalid!("it is no map: it has {} numbers a row in {chosen}. {remedy}", shape.dimension))
            );
        }
        let vectors = self.shards.vectors(&entries, &MemoryBudget::for_vectors(self.shards.memory()))?;
        let positions = vectors.to_f32();
        Vectors::from(positions.clone()).check().map_err(|error| self.blame(error))?;
        Ok(MapPoints { positions, entries })
    }

    /// Returns whether the `points` come from the table's first columns, as those of a qvis result do.
    pub fn are_own_axes(&self, points: &MapPoints) -> bool {
        points.entries.iter().copied().eq(0..points.entries.len())
    }

    /// Joins this table's `points` to the rows of `input`.
    pub fn join_to(&self, points: &MapPoints, input: &Input) -> Result<Join> {
        input.side().join(&self.side(points, IdColumn::Automatic))
    }

    /// Reads labels from a file or `FILE:COLUMN` for the first `rows` of the `points`, and returns them with the join.
    /// `id` means what `input.id` does. If the map is a subset of `whole` rows, the file may describe all of those.
    pub fn beside(
        &self,
        labels: &str,
        points: &MapPoints,
        rows: usize,
        id: Option<&str>,
        whole: Option<usize>,
    ) -> Result<(Column, Join)> {
        let id = IdColumn::new(self.shards.entries(), id).map_err(|error| self.blame(error))?;
        let subset = whole
            .map(|whole| self.row_numbers("row", points).map(|rows| Subset { parent_rows: whole, rows }))
            .transpose()?;
        let file = LabelsFile::open(&JoinSide { rows, subset, ..self.side(points, id) }, labels, Path::new(""))?;
        let Entry { name, is_ordered, .. } = file.table.entries()[file.labels].clone();
        Ok((Column { name, values: file.labels()?, is_ordered }, file.join))
    }

    /// Reads a column in which qvis wrote a row or center number for each point. Returns `None` if the column is gone,
    /// or no longer holds such a number in every row.
    pub fn row_numbers(&self, name: &str, points: &MapPoints) -> Result<Option<UInt32Array>> {
        let is_whole = |&entry: &usize| {
            let Entry { rows, kind, .. } = self.shards.entries()[entry];
            (rows, kind) == (points.positions.rows(), EntryKind::Integer)
        };
        let Some(entry) = self.find(name).filter(is_whole) else { return Ok(None) };
        let numbers = arrow_cast::cast(&self.shards.columns(&[entry])?[0], &DataType::UInt32).ok();
        Ok(numbers.filter(|numbers| numbers.null_count() == 0).map(|numbers| numbers.as_primitive().clone()))
    }

    /// Adds the file's path to an error.
    pub fn blame(&self, error: Error) -> Error {
        self.shards.blame(error)
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.shards.entries().iter().position(|entry| entry.name == name)
    }

    fn side<'a>(&'a self, points: &'a MapPoints, id: IdColumn) -> JoinSide<'a> {
        JoinSide { table: &self.shards, rows: points.positions.rows(), id, non_ids: &points.entries, subset: None }
    }

    fn read(&self, entries: &[usize]) -> Result<Vec<Column>> {
        let column = |(&entry, values): (&usize, _)| {
            let Entry { name, is_ordered, .. } = &self.shards.entries()[entry];
            Column { name: name.clone(), values, is_ordered: *is_ordered }
        };
        Ok(entries.iter().zip(self.shards.columns(entries)?).map(column).collect())
    }

    /// Returns the entries that hold the map when the user has named none. The error says why they are unclear.
    fn coordinates(&self) -> Result<Vec<usize>, String> {
        let entries = self.shards.entries();
        for axes in [AXES.map(String::from), AXES.map(str::to_uppercase)] {
            if let found @ [_, _, ..] = &Vec::from_iter(axes.iter().map_while(|axis| self.find(axis)))[..] {
                return match found.iter().find(|&&axis| !entries[axis].kind.is_number()) {
                    Some(&axis) => Err(format!("`{}` holds no numbers", entries[axis].name)),
                    None => Ok(found.to_vec()),
                };
            }
        }
        let is_short = |width: usize| (2..=3).contains(&width);
        let numeric = Vec::from_iter((0..entries.len()).filter(|&entry| entries[entry].kind.is_number()));
        let arrays = (0..entries.len()).filter(|&entry| is_short(entries[entry].kind.width())).map(|entry| vec![entry]);
        let series = features::series(entries, &numeric).into_iter().filter(|series| is_short(series.len()));
        let mut maps = Vec::from_iter(arrays.chain(series));
        if maps.len() > 1 {
            return Err(format!(
                "the map could be any of {}",
                listed(maps.concat().iter().map(|&entry| &entries[entry]))
            ));
        }
        let default_choice = || choose::vectors(&self.shards, None, &[]).ok().map(|choice| choice.entries);
        maps.pop()
            .or_else(default_choice)
            .ok_or_else(|| format!("it is unclear which numbers are the map: it has {}", listed(entries)))
    }
}
