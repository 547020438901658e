//! A run's input, read no further than the run needs.

use std::{
    cell::OnceCell,
    path::{Path, PathBuf},
};

use arrow_array::ArrayRef;
use indicatif::BinaryBytes;
use serde::{Deserialize, Serialize};

use super::Session;
use crate::{
    error::{Result, invalid},
    files::Watched,
    input::{self, Columns, Input, Selection, Vectors},
    recipe::Hash,
    settings::{Metric, Shape},
};

/// What a run must know of its input before any stage. The store remembers it by the files' stamps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Facts {
    /// Of the vectors. Absent if nothing needs it.
    pub hash: Option<Hash>,
    pub shape: Shape,
    pub metric: Option<Metric>,
    pub summary: String,
}

pub(super) struct Source<'a> {
    session: &'a Session,
    path: PathBuf,
    selection: &'a Selection,
    base: &'a Path,
    /// The files of the vectors.
    data: Watched,
    /// Those and the labels file.
    pub watched: Watched,
    opened: OnceCell<Input>,
    vectors: Option<Vectors>,
}

impl<'a> Source<'a> {
    pub fn new(session: &'a Session, path: &Path, selection: &'a Selection, base: &'a Path) -> Result<Self> {
        let data = Watched::new(input::files(path)?)?;
        let watched = data.and(&Watched::new(input::side_files(selection, base))?);
        Ok(Self { session, path: path.into(), selection, base, data, watched, opened: OnceCell::new(), vectors: None })
    }

    /// Stands for the vectors for as long as their files stay untouched. The labels count, since a
    /// column that is the label is no feature.
    pub fn key(&self) -> Option<Hash> {
        let selection = Selection { carry: None, ..self.selection.clone() };
        Some(Hash::of_value(&(env!("CARGO_PKG_VERSION"), self.data.fingerprint()?, selection)))
    }

    pub fn shape(&self) -> Result<Shape> {
        Ok(self.input()?.shape())
    }

    pub fn metric(&self) -> Result<Option<Metric>> {
        Ok(self.input()?.metric())
    }

    /// Reads and checks every vector, and hashes them on the way if asked to.
    pub fn examine(&mut self, with_hash: bool) -> Result<Facts> {
        let vectors = self.vectors()?.clone();
        let checked = self.session.timeline.time("input", || match with_hash {
            true => vectors.checked_hash().map(|hash| Some(hash.into())),
            false => vectors.check().map(|()| None),
        });
        self.watched.check_unchanged()?;
        let hash = checked.map_err(|error| invalid!("{}: {error}", self.path.display()))?;
        let input = self.input()?;
        Ok(Facts { hash, shape: vectors.shape(), metric: input.metric(), summary: input.describe().summary() })
    }

    pub fn vectors(&mut self) -> Result<&Vectors> {
        if self.vectors.is_none() {
            let input = self.input()?;
            let (need, free) = (input.memory(), || self.session.host_memory());
            if need > 0 && need > free() {
                let (path, need, free) = (self.path.display(), BinaryBytes(need as u64), BinaryBytes(free() as u64));
                return Err(invalid!(
                    "decoding {path} needs {need} of memory, and {free} is free: allow more with --memory, \
                     or save the vectors as .npy, which is read in place"
                ));
            }
            self.vectors = Some(self.session.timeline.time("input", || input.vectors())?);
        }
        Ok(self.vectors.as_ref().expect("just read"))
    }

    /// Gives up the vectors, for the caller to free.
    pub fn take_vectors(&mut self) -> Option<Vectors> {
        self.vectors.take()
    }

    pub fn columns(&self) -> Result<Columns> {
        let input = self.input()?;
        self.session.timeline.time("input", || input.columns())
    }

    /// The labels alone, without the other columns.
    pub fn labels(&self) -> Result<Option<ArrayRef>> {
        let input = self.selection.labels.as_ref().map(|_| self.input()).transpose()?;
        input.map_or(Ok(None), |input| self.session.timeline.time("input", || input.labels()))
    }

    /// The columns, or the one column or array, that the vectors come from.
    pub fn vector_names(&self) -> Result<Vec<String>> {
        Ok(self.input()?.describe().vectors)
    }

    fn input(&self) -> Result<&Input> {
        if let Some(input) = self.opened.get() {
            return Ok(input);
        }
        let input = self.session.timeline.time("input", || input::open(&self.path, self.selection, self.base))?;
        Ok(self.opened.get_or_init(|| input))
    }
}
