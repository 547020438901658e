//! One reader per file format, all yielding the same rows.
//!
//! A reader in `formats` lists a file's entries. `choose` picks the vectors and labels among them,
//! in the same way for every format, and [`Input`] reads those from each shard.

mod block;
mod choose;
mod classes;
mod columns;
mod concatenate;
mod description;
mod element;
mod faults;
mod formats;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod limits;
mod paths;
mod selection;
mod shards;
mod source;
mod table;
#[cfg(test)]
mod tests;
mod vectors;

use std::path::{Path, PathBuf};

use arrow_array::ArrayRef;
pub use limits::DIMENSION as MOST_DIMENSIONS;

use self::{choose::LeftOut, formats::Hints, shards::Shards, source::Entry};
pub use self::{
    classes::{Classes, MISSING},
    columns::{Columns, free_name, in_utc},
    description::Description,
    faults::Faults,
    paths::files,
    selection::Selection,
    table::{LABELS_KEY, Table},
    vectors::Vectors,
};
use crate::{
    error::{Result, invalid},
    settings::{Metric, Shape},
};

/// An opened input, of which little more than the headers has been read.
pub struct Input {
    data: Shards,
    vectors: Vec<usize>,
    left_out: Vec<LeftOut>,
    shape: Shape,
    /// The labels file, whose entries are numbered on from those of `data`.
    side: Option<Shards>,
    labels: Option<usize>,
    /// In the order of the result, with the labels among them.
    carried: Vec<usize>,
}

/// The files other than the input that `selection` reads.
pub fn side_files(selection: &Selection, base: &Path) -> Vec<PathBuf> {
    selection.labels_file(base).into_iter().map(|(file, _)| file).collect()
}

/// Opens a file, a folder or a glob. A labels file is relative to `base`.
pub fn open(path: &Path, selection: &Selection, base: &Path) -> Result<Input> {
    Input::new(Shards::open(path, Hints { labels: None, header: selection.header })?, selection, base)
}

/// Opens a file of numbers that is not the input, such as a map. `remedy` says how to choose among its parts.
pub fn open_array(path: &Path, vectors: Option<Vec<String>>, remedy: &str) -> Result<Input> {
    let data = Shards::open(path, Hints::default())?;
    let known = choose::listed(data.entries());
    let unclear = data.blame(invalid!("it is unclear which numbers are meant: it has {known}. {remedy}"));
    let (is_named, selection) = (vectors.is_some(), Selection { vectors, carry: Some(vec![]), ..Selection::default() });
    Input::new(data, &selection, Path::new("")).map_err(|error| if is_named { error } else { unclear })
}

impl Input {
    fn new(data: Shards, selection: &Selection, base: &Path) -> Result<Self> {
        let own_labels = selection.labels.as_deref().and_then(|name| choose::find(data.entries(), name));
        let chosen = crate::files::guarded(|| choose::vectors(data.first(), selection.vectors.as_deref(), own_labels));
        let (vectors, left_out) = chosen.map_err(|error| data.blame(error))?;
        let shape = data.shape(&vectors)?;

        let (side, labels) = match (&selection.labels, own_labels) {
            (Some(_), None) => {
                let (side, labels) = table::open_labels(&data, selection, base, shape.rows)?;
                (Some(side), Some(data.entries().len() + labels))
            }
            _ => (None, own_labels),
        };
        let mut input = Self { data, vectors, left_out, shape, side, labels, carried: vec![] };
        input.carried = input.choose_carried(selection.carry.as_deref())?;
        Ok(input)
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The metric that the file declares, which is the default of `input.metric`.
    pub fn metric(&self) -> Option<Metric> {
        self.data.first().metric()
    }

    /// About how many bytes of memory `vectors` will take: none for a file that is read in place.
    pub fn memory(&self) -> usize {
        let costs = self.vectors.iter().map(|&entry| self.data.entries()[entry].cost);
        let least = if self.vectors.len() > 1 { size_of::<f32>() } else { 0 };
        self.shape.rows * self.shape.dimension * costs.fold(least, usize::max)
    }

    /// Reads the vectors, in place where the format allows.
    pub fn vectors(&self) -> Result<Vectors> {
        let vectors = Vectors::new(self.data.blocks(&self.vectors)?, self.shape.dimension);
        let (declared, found) = (self.shape.rows, vectors.shape().rows);
        if declared != found {
            return Err(self.data.blame(invalid!("it is damaged: it declares {declared} rows and holds {found}")));
        }
        Ok(vectors)
    }

    /// Reads the vectors only to check and hash them.
    pub fn checked_hash(&self) -> Result<blake3::Hash> {
        self.vectors()?.checked_hash().map_err(|error| self.data.blame(error))
    }

    /// Reads the labels and the carried columns.
    pub fn columns(&self) -> Result<Columns> {
        let own = self.data.entries().len();
        let (in_data, in_side): (Vec<_>, Vec<_>) = self.carried.iter().partition(|&&entry| entry < own);
        let mut from_data = self.data.columns(&in_data)?.into_iter();
        let in_side: Vec<_> = in_side.iter().map(|entry| entry - own).collect();
        let mut from_side = self.side.as_ref().map_or(Ok(vec![]), |side| side.columns(&in_side))?.into_iter();
        let arrays =
            self.carried.iter().filter_map(|&entry| if entry < own { from_data.next() } else { from_side.next() });
        let (names, labels) = self.names();
        Columns::new(names.into_iter().zip(arrays), labels, self.shape.rows).map_err(|error| self.data.blame(error))
    }

    /// Reads the labels alone.
    pub fn labels(&self) -> Result<Option<ArrayRef>> {
        let Some(entry) = self.labels else { return Ok(None) };
        let mut columns = match &self.side {
            Some(side) => side.columns(&[entry - self.data.entries().len()])?,
            None => self.data.columns(&[entry])?,
        };
        Ok(columns.pop())
    }

    pub fn describe(&self) -> Description {
        let (carried, labels) = self.names();
        Description {
            format: self.data.first().format(),
            files: self.data.count(),
            rows: self.shape.rows,
            dimension: self.shape.dimension,
            vectors: self.vectors.iter().map(|&entry| self.data.entries()[entry].name.clone()).collect(),
            left_out: self.left_out.clone(),
            labels,
            carried,
            metric: self.metric(),
            hash: None,
        }
    }

    /// Describes the input after reading all of it, and so fails wherever a run would.
    pub fn check(&self) -> Result<Description> {
        let hash = self.checked_hash()?.to_string();
        self.columns()?;
        Ok(Description { hash: Some(hash), ..self.describe() })
    }

    /// The entries of the input and then those of the labels file.
    fn entries(&self) -> Vec<Entry> {
        [Some(&self.data), self.side.as_ref()].into_iter().flatten().flat_map(Shards::entries).cloned().collect()
    }

    fn choose_carried(&self, patterns: Option<&[String]>) -> Result<Vec<usize>> {
        let entries = self.entries();
        let rows = self.shape.rows;
        let mut carried = match patterns {
            Some(patterns) => {
                choose::matching(&entries, patterns, "input.carry").map_err(|error| self.data.blame(error))?
            }
            None => {
                let mut wanted: Vec<_> =
                    entries.iter().map(|entry| entry.rows == rows && entry.kind.is_carried()).collect();
                self.vectors.iter().for_each(|&entry| wanted[entry] = false);
                (0..entries.len()).filter(|&entry| wanted[entry]).collect()
            }
        };
        carried.extend(self.labels.filter(|labels| !carried.contains(labels)));
        for &entry in &carried {
            let Entry { name, rows: found, kind, .. } = &entries[entry];
            let file = self.side.as_ref().filter(|_| entry >= self.data.entries().len()).unwrap_or(&self.data);
            entries[entry].check_readable().map_err(|error| file.blame(error))?;
            if *found != rows {
                return Err(file.blame(invalid!(
                    "`{name}` has {found} rows, but there are {rows} vectors. It needs one for each"
                )));
            }
            if Some(entry) == self.labels && kind.width() > 1 {
                let width = kind.width();
                return Err(
                    file.blame(invalid!("`{name}` has {width} values a row, but a label is one number or text"))
                );
            }
        }
        Ok(carried)
    }

    /// The carried columns' names in the result, and which of them is the labels'.
    fn names(&self) -> (Vec<String>, Option<String>) {
        let entries = self.entries();
        let names = columns::distinct_names(self.carried.iter().map(|&entry| entries[entry].name.as_str()));
        let labels = self.carried.iter().position(|&entry| Some(entry) == self.labels).map(|at| names[at].clone());
        (names, labels)
    }
}
