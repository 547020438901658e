//! Several files of one layout, read as one.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use arrow_array::{ArrayRef, StringArray};
use bytes::Bytes;
use rayon::prelude::*;

use super::{
    block::Block,
    choose,
    concatenate::concatenate,
    formats::{self, Hints},
    limits, paths,
    source::{Entry, Kind, Source},
};
use crate::{
    error::{Error, Result, invalid},
    files::guarded,
    mapped::map_file,
    settings::Shape,
};

pub struct Shards {
    /// As the user gave it.
    path: PathBuf,
    shards: Vec<Shard>,
    /// The first shard's entries, with the rows of all, and then the keys of its `key=value` folders.
    entries: Vec<Entry>,
}

pub struct Shard {
    path: PathBuf,
    source: Box<dyn Source>,
}

impl Shards {
    pub fn open(path: &Path, hints: Hints) -> Result<Self> {
        let opened = paths::files(path)?.into_par_iter().map(|path| Shard::new(map_file(&path)?, path, hints));
        let shards = Self::new(path, opened.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?)?;
        match (hints.labels, shards.entries.iter().map(|entry| entry.rows).find(|&rows| rows > 0)) {
            (Some(count), Some(rows)) if shards.entries.iter().all(|entry| entry.rows != count) => Err(blame(
                path,
                invalid!("it has {rows} rows, but there are {count} vectors. It needs one label for each"),
            )),
            _ => Ok(shards),
        }
    }

    pub fn new(path: &Path, mut shards: Vec<Shard>) -> Result<Self> {
        // Empty shards are common, and say nothing reliable about widths and types.
        shards.retain(|shard| {
            shard.source.entries().iter().any(|entry| entry.rows > 0 || matches!(entry.kind, Kind::Refused(_)))
        });
        let Some((first, rest)) = shards.split_first() else { return Err(blame(path, invalid!("it has no rows"))) };

        let mut entries = first.source.entries().to_vec();
        for shard in rest {
            let theirs = shard.source.entries();
            if !theirs.iter().map(|entry| &entry.name).eq(entries.iter().map(|entry| &entry.name)) {
                return Err(shard.differs(first));
            }
            entries
                .iter_mut()
                .zip(theirs)
                .for_each(|(entry, theirs)| entry.rows = entry.rows.saturating_add(theirs.rows));
        }
        let rows = entries.first().map_or(0, |entry| entry.rows);
        let keys = paths::partitions(path, &first.path).map(|(key, _)| key);
        let keys: Vec<_> = keys.filter(|key| entries.iter().all(|entry| entry.name != *key)).collect();
        entries.extend(keys.into_iter().map(|name| Entry { name, rows, kind: Kind::Other, cost: 0 }));
        Ok(Self { path: path.into(), shards, entries })
    }

    pub fn count(&self) -> usize {
        self.shards.len()
    }

    pub fn first(&self) -> &dyn Source {
        &*self.shards[0].source
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Names the input in an error.
    pub fn blame(&self, error: Error) -> Error {
        blame(&self.path, error)
    }

    /// The shape of the vectors that `entries` make up, on which all shards must agree.
    pub fn shape(&self, entries: &[usize]) -> Result<Shape> {
        let form = |entry: &Entry| (entry.kind == Kind::Other, entry.kind.is_vector(), entry.kind.width());
        let agrees =
            |shard: &Shard| entries.iter().all(|&e| form(&shard.source.entries()[e]) == form(&self.entries[e]));
        if let Some(shard) = self.shards.iter().find(|shard| !agrees(shard)) {
            return Err(shard.differs(&self.shards[0]));
        }
        let rows = self.entries[entries[0]].rows;
        let dimension = entries.iter().map(|&entry| self.entries[entry].kind.width()).sum();
        limits::check_shape(rows, dimension).map_err(|error| self.blame(error))?;
        Ok(Shape { rows, dimension })
    }

    pub fn blocks(&self, entries: &[usize]) -> Result<Vec<Block>> {
        Ok(self.each(|shard| shard.source.blocks(entries))?.concat())
    }

    pub fn columns(&self, entries: &[usize]) -> Result<Vec<ArrayRef>> {
        if entries.is_empty() {
            return Ok(vec![]);
        }
        let own = self.first().entries().len();
        let stored: Vec<_> = entries.iter().copied().filter(|&entry| entry < own).collect();
        let parts = self.each(|shard| {
            let mut stored = shard.source.columns(&stored, usize::MAX)?.into_iter();
            let column = |&entry: &usize| {
                if entry < own { stored.next() } else { Some(shard.partition(&self.path, &self.entries[entry].name)) }
            };
            Ok(entries.iter().filter_map(column).collect())
        })?;
        concatenate(&parts, entries.len()).map_err(|error| self.blame(error))
    }

    /// Reads the shards in parallel. An error is that of the first shard that has one.
    fn each<T: Send>(&self, read: impl Fn(&Shard) -> Result<T> + Sync) -> Result<Vec<T>> {
        let read = |shard: &Shard| guarded(|| read(shard)).map_err(|error| blame(&shard.path, error));
        self.shards.par_iter().map(read).collect::<Vec<_>>().into_iter().collect()
    }
}

impl Shard {
    pub fn new(bytes: Bytes, path: PathBuf, hints: Hints) -> Result<Self> {
        let source = formats::open(&path, bytes, hints).map_err(|error| blame(&path, error))?;
        Ok(Self { path, source })
    }

    /// The value that the shard's folders below `root` give `key`, once for each row.
    fn partition(&self, root: &Path, key: &str) -> ArrayRef {
        let value = paths::partitions(root, &self.path).find(|(name, _)| name == key).and_then(|(_, value)| value);
        Arc::new(StringArray::from_iter(std::iter::repeat_n(value.as_deref(), self.source.entries()[0].rows)))
    }

    fn differs(&self, first: &Self) -> Error {
        let [ours, theirs] = [self, first].map(|shard| choose::listed(shard.source.entries()));
        let first = first.path.display();
        blame(
            &self.path,
            invalid!("it has {ours}, but {first} has {theirs}. Shards must agree in names, types and widths"),
        )
    }
}

fn blame(path: &Path, error: Error) -> Error {
    match error {
        Error::Invalid(message) => invalid!("{}: {message}", path.display()),
        other => other,
    }
}
