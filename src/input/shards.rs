//! Reads several files as one table. Their rows follow each other, and their entries are matched by name.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use arrow_array::{ArrayRef, NullArray, StringArray};
use bytes::Bytes;
use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;

use super::{
    budget::MemoryBudget,
    concatenate::concatenate,
    entry::{Entry, EntryKind},
    format_reader::FormatReader,
    formats::{self, ReadOptions},
    names, paths,
};
use crate::{
    error::{Error, Result, invalid},
    files::catch_decoder_panic,
    mapped::map_file,
    vectors::{Block, Shape, Vectors, check_shape},
};

/// One or more opened files. Methods take entries by their index in [`Self::entries`].
pub struct Shards {
    /// The file, folder or glob, as the user gave it.
    path: PathBuf,
    shards: Vec<OpenShard>,
    /// Every entry that any shard has, with its row count over all shards, and then the partition columns.
    entries: Vec<Entry>,
    /// The files that lie among the shards and are not read, each with the reason.
    passed_over: Vec<(PathBuf, &'static str)>,
    /// The most bytes of memory that one read may take.
    memory: usize,
}

pub struct OpenShard {
    path: PathBuf,
    reader: Box<dyn FormatReader>,
    /// For each of the united entries, its index among this shard's own. Entries past the end of the list are absent.
    places: Vec<Option<usize>>,
    /// The partition columns that the shard's folders stand for, with their values.
    partitions: Vec<(String, Option<String>)>,
}

impl Shards {
    pub fn open(path: &Path, options: ReadOptions) -> Result<Self> {
        let listing = paths::list(path)?;
        let opened = listing.files.into_par_iter().map(|path| OpenShard::new(map_file(&path)?, path, options));
        let mut shards =
            Self::new(path, opened.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?, options.memory)?;
        shards.passed_over.extend(listing.passed_over);
        Ok(shards)
    }

    pub fn new(path: &Path, shards: Vec<OpenShard>, memory: usize) -> Result<Self> {
        // Shards without rows are common, and say nothing reliable about widths and types.
        let has_content = |entry: &Entry| entry.rows > 0 || matches!(entry.kind, EntryKind::Unsupported(_));
        let (mut shards, empty): (Vec<_>, Vec<_>) =
            shards.into_iter().partition(|shard| shard.reader.entries().iter().any(has_content));
        if shards.is_empty() {
            return Err(invalid!("it has no rows").in_file(path));
        }
        let mut entries = unite_entries(&mut shards);
        let rows = shards.iter().map(OpenShard::rows).fold(0, usize::saturating_add);
        for shard in &mut shards {
            shard.partitions = paths::partitions(path, &shard.path);
            for (key, _) in &shard.partitions {
                if entries.iter().rfind(|entry| entry.name == *key).is_none() {
                    entries.push(Entry::new(key, rows, EntryKind::Other));
                }
            }
        }
        let passed_over = empty.into_iter().map(|shard| (shard.path, "no rows")).collect();
        Ok(Self { path: path.into(), shards, entries, passed_over, memory })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn count(&self) -> usize {
        self.shards.len()
    }

    /// Returns the reader of the first shard, which speaks for all on the format and its metadata.
    pub fn first(&self) -> &dyn FormatReader {
        &*self.shards[0].reader
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn memory(&self) -> usize {
        self.memory
    }

    pub fn is_in_every_shard(&self, entry: usize) -> bool {
        self.shards.iter().all(|shard| shard.place(entry).is_some())
    }

    /// Returns how many rows of empty cells were skipped above and below the tables.
    pub fn empty_rows(&self) -> usize {
        self.shards.iter().map(|shard| shard.reader.empty_rows()).sum()
    }

    /// Describes the files and rows that are not read, for the user to see.
    pub fn passed_over(&self) -> Vec<String> {
        let shown = |file: &Path| file.strip_prefix(&self.path).unwrap_or(file).display().to_string();
        let files = self.passed_over.iter().map(|(file, reason)| format!("{} ({reason})", shown(file)));
        let rows = (self.empty_rows() > 0).then(|| format!("{} empty rows around the table", self.empty_rows()));
        files.chain(rows).collect()
    }

    /// Adds the input's path to an error.
    pub fn blame(&self, error: Error) -> Error {
        error.in_file(&self.path)
    }

    /// Returns the shape of the vectors that `entries` make up, and fails unless all shards agree on their width.
    pub fn shape(&self, entries: &[usize]) -> Result<Shape> {
        let form = |entry: &Entry| (entry.kind == EntryKind::Other, entry.kind.is_vector(), entry.kind.width());
        for &entry in entries {
            let agrees = |shard: &&OpenShard| {
                shard
                    .place(entry)
                    .is_some_and(|place| form(&shard.reader.entries()[place]) == form(&self.entries[entry]))
            };
            if let Some(odd) = self.shards.iter().find(|shard| !agrees(shard)) {
                return Err(odd.mismatch_error(self.shards.iter().find(agrees).unwrap_or(&self.shards[0])));
            }
        }
        let rows = self.entries[entries[0]].rows;
        let dimension = entries.iter().map(|&entry| self.entries[entry].kind.width()).sum();
        check_shape(rows, dimension).map_err(|error| self.blame(error))?;
        Ok(Shape { rows, dimension })
    }

    /// Reads vectors, either from one entry that holds them or from several numeric entries side by side.
    pub fn vectors(&self, entries: &[usize], budget: &MemoryBudget) -> Result<Vectors> {
        let declared = self.shape(entries)?;
        let vectors = Vectors::new(self.blocks(entries, budget)?, declared.dimension);
        let found = vectors.shape().rows;
        if found != declared.rows {
            return Err(self.blame(invalid!("it is damaged: it declares {} rows and holds {found}", declared.rows)));
        }
        Ok(vectors)
    }

    /// Reads entries that [`Self::shape`] has accepted.
    pub fn blocks(&self, entries: &[usize], budget: &MemoryBudget) -> Result<Vec<Block>> {
        Ok(self.read_each(&self.shards, |shard| shard.reader.blocks(&shard.places_of(entries), budget))?.concat())
    }

    /// Returns the names of an array's columns, and fails unless all shards agree on them.
    pub fn feature_names(&self, entry: usize) -> Result<Option<ArrayRef>> {
        let mut names =
            self.read_each(&self.shards, |shard| shard.reader.feature_names(shard.places_of(&[entry])[0]))?;
        match names.iter().position(|theirs| *theirs != names[0]) {
            Some(odd) => Err(invalid!(
                "its features differ from those of {}, or their order does. Make them the same",
                self.shards[0].path.display()
            )
            .in_file(&self.shards[odd].path)),
            None => Ok(names.swap_remove(0)),
        }
    }

    /// Reads whole entries as Arrow columns.
    pub fn columns(&self, entries: &[usize]) -> Result<Vec<ArrayRef>> {
        self.columns_within(entries, &MemoryBudget::for_columns(self.memory))
    }

    /// Reads whole entries as Arrow columns, within a budget that other reads may share.
    pub fn columns_within(&self, entries: &[usize], budget: &MemoryBudget) -> Result<Vec<ArrayRef>> {
        self.gather(&self.shards, entries, |reader, places| reader.columns(places, usize::MAX, budget))
    }

    /// Reads the first `rows` values of each entry, or fewer if the first shard ends before that.
    pub fn head(&self, entries: &[usize], rows: usize) -> Result<Vec<ArrayRef>> {
        let budget = MemoryBudget::for_columns(self.memory);
        let head = |reader: &dyn FormatReader, places: &[usize]| reader.columns(places, rows, &budget);
        let columns = self.gather(&self.shards[..1], entries, head)?;
        Ok(columns.into_iter().map(|column| column.slice(0, rows.min(column.len()))).collect())
    }

    /// Reads an entry that holds labels, whose spelling is kept.
    pub fn labels(&self, entry: usize) -> Result<ArrayRef> {
        let budget = MemoryBudget::for_columns(self.memory);
        let read =
            |reader: &dyn FormatReader, places: &[usize]| places.iter().map(|&at| reader.labels(at, &budget)).collect();
        Ok(self.gather(&self.shards, &[entry], read)?.remove(0))
    }

    /// Concatenates the columns that `read` returns for each shard. Where a shard lacks an entry, its partition value
    /// or nulls stand in.
    fn gather(
        &self,
        shards: &[OpenShard],
        entries: &[usize],
        read: impl Fn(&dyn FormatReader, &[usize]) -> Result<Vec<ArrayRef>> + Sync,
    ) -> Result<Vec<ArrayRef>> {
        if entries.is_empty() {
            return Ok(vec![]);
        }
        let parts = self.read_each(shards, |shard| {
            let mut stored = read(&*shard.reader, &shard.places_of(entries))?.into_iter();
            let column = |&entry: &usize| match shard.place(entry) {
                Some(_) => stored.next(),
                None => Some(shard.stand_in_column(&self.entries[entry].name)),
            };
            Ok(entries.iter().filter_map(column).collect())
        })?;
        concatenate(&parts, entries.len()).map_err(|error| self.blame(error))
    }

    /// Reads shards in parallel. If several fail, the error is that of the first in order, whatever the threads do.
    fn read_each<T: Send>(
        &self,
        shards: &[OpenShard],
        read: impl Fn(&OpenShard) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let read = |shard: &OpenShard| catch_decoder_panic(|| read(shard)).map_err(|error| error.in_file(&shard.path));
        shards.par_iter().map(read).collect::<Vec<_>>().into_iter().collect()
    }
}

/// Returns the entries of all shards in order of first appearance, and fills in each shard's `places`.
fn unite_entries(shards: &mut [OpenShard]) -> Vec<Entry> {
    let mut entries = Vec::<Entry>::new();
    // A table may use a name twice, so the key is the name and the number of times that it appeared before.
    let mut known = HashMap::<(&str, usize), usize>::new();
    let mut all_places = vec![];
    for shard in &*shards {
        let mut places = vec![None; entries.len()];
        let mut repeats = HashMap::new();
        for (place, theirs) in shard.reader.entries().iter().enumerate() {
            let repeat = *repeats.entry(&theirs.name).and_modify(|count| *count += 1).or_insert(0);
            let at = *known.entry((&theirs.name, repeat)).or_insert(entries.len());
            if at == entries.len() {
                entries.push(Entry { rows: 0, ..theirs.clone() });
                places.push(None);
            }
            places[at] = Some(place);
            // A column may be empty or hold only whole numbers in one shard, so a later shard can refine its kind.
            if entries[at].kind == EntryKind::Other
                || (entries[at].kind, theirs.kind) == (EntryKind::Integer, EntryKind::Float)
            {
                entries[at] = Entry { rows: 0, ..theirs.clone() };
            }
        }
        all_places.push(places);
    }
    for (shard, places) in shards.iter_mut().zip(all_places) {
        shard.places = places;
        let usual = shard.rows();
        for (at, entry) in entries.iter_mut().enumerate() {
            entry.rows = entry.rows.saturating_add(shard.place(at).map_or(usual, |at| shard.reader.entries()[at].rows));
        }
    }
    entries
}

impl OpenShard {
    pub fn new(bytes: Bytes, path: PathBuf, options: ReadOptions) -> Result<Self> {
        let reader = formats::open(&path, bytes, options).map_err(|error| error.in_file(&path))?;
        Ok(Self { path, reader, places: vec![], partitions: vec![] })
    }

    fn rows(&self) -> usize {
        self.reader.entries().iter().map(|entry| entry.rows).max().unwrap_or(0)
    }

    fn place(&self, entry: usize) -> Option<usize> {
        *self.places.get(entry)?
    }

    /// Returns this shard's own indices of those of `entries` that it has.
    fn places_of(&self, entries: &[usize]) -> Vec<usize> {
        entries.iter().filter_map(|&entry| self.place(entry)).collect()
    }

    /// Returns the values of a column that the file lacks: its partition value in every row, or else nulls.
    fn stand_in_column(&self, name: &str) -> ArrayRef {
        match self.partitions.iter().find(|(key, _)| key == name) {
            Some((_, value)) => Arc::new(StringArray::from_iter(std::iter::repeat_n(value.as_deref(), self.rows()))),
            None => Arc::new(NullArray::new(self.rows())),
        }
    }

    fn mismatch_error(&self, other: &Self) -> Error {
        let [ours, theirs] = [self, other].map(|shard| names::listed(shard.reader.entries()));
        let other = other.path.display();
        invalid!("it has {ours}, but {other} has {theirs}. Shards must agree in their vectors' names and widths")
            .in_file(&self.path)
    }
}
