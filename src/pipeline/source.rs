//! A run's input, read no further than the run needs.

use std::{
    cell::OnceCell,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::Session;
use crate::{
    error::{Error, Result, invalid},
    files::Watched,
    input::{
        Columns, Input, Selection, Vectors, {self},
    },
    recipe::Hash,
    settings::{Metric, Shape, SpaceSettings},
};

/// What a run must know of its input before any stage. The store remembers it by the files' stamps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Facts {
    /// The hash of the vectors.
    pub hash: Hash,
    pub shape: Shape,
    pub metric: Option<Metric>,
    pub summary: String,
    /// Why the columns that qvis chose cannot be compared as they are, if they cannot.
    imbalance: Option<String>,
}

impl Facts {
    /// Refuses to compare rows in a `space` in which a few columns would drown the others.
    pub fn check_balance(&self, space: &SpaceSettings) -> Result<()> {
        let is_rescaled = space.standardize || space.arcsinh > 0.0;
        self.imbalance.clone().filter(|_| !is_rescaled).map_or(Ok(()), |message| Err(Error::Invalid(message)))
    }
}

pub(super) struct Source<'a> {
    session: &'a Session,
    path: PathBuf,
    pub selection: &'a Selection,
    base: &'a Path,
    /// The files of the vectors.
    data: Watched,
    /// The names of the files among them that are not read.
    passed_over: Vec<String>,
    /// The files of the vectors and the labels file.
    pub watched: Watched,
    opened: OnceCell<Input>,
    vectors: OnceCell<Vectors>,
}

impl<'a> Source<'a> {
    pub fn new(session: &'a Session, path: &Path, selection: &'a Selection, base: &'a Path) -> Result<Self> {
        let listing = input::list(path)?;
        let passed_over = listing.passed_over.iter().map(|(file, _)| file.display().to_string()).collect();
        let data = Watched::new(listing.files)?;
        let watched = data.and(&Watched::new(input::side_files(selection, base))?);
        let (opened, vectors) = (OnceCell::new(), OnceCell::new());
        Ok(Self { session, path: path.into(), selection, base, data, passed_over, watched, opened, vectors })
    }

    /// Stands for the [`Facts`] for as long as the files stay untouched. The labels count, since a
    /// column that is the label is no feature.
    pub fn key(&self) -> Option<Hash> {
        let selection = Selection { carry: None, ..self.selection.clone() };
        Some(Hash::of_value(&(env!("CARGO_PKG_VERSION"), self.data.fingerprint()?, &self.passed_over, selection)))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn shape(&self) -> Result<Shape> {
        Ok(self.input()?.shape())
    }

    pub fn metric(&self) -> Result<Option<Metric>> {
        Ok(self.input()?.metric())
    }

    /// Reads, checks and hashes every vector.
    pub fn examine(&self) -> Result<Facts> {
        let (input, vectors) = (self.input()?, self.vectors()?);
        let hash = self.session.timeline.time("input", || vectors.checked_hash());
        self.watched.check_unchanged()?;
        let hash = hash.map_err(|error| invalid!("{}: {error}", self.path.display()))?.into();
        let imbalance = self.session.timeline.time("input", || input.imbalance(vectors));
        Ok(Facts {
            hash,
            shape: vectors.shape(),
            metric: input.metric(),
            summary: input.describe().summary(),
            imbalance,
        })
    }

    pub fn vectors(&self) -> Result<&Vectors> {
        if let Some(vectors) = self.vectors.get() {
            return Ok(vectors);
        }
        let input = self.input()?;
        let vectors = self.session.timeline.time("input", || input.vectors())?;
        Ok(self.vectors.get_or_init(|| vectors))
    }

    /// The part of `--memory` that the decoded vectors take while they are held.
    pub fn held(&self) -> usize {
        self.session.counted(self.vectors.get().and(self.opened.get()).map_or(0, Input::memory))
    }

    /// Gives up the vectors, for the caller to free.
    pub fn take_vectors(&mut self) -> Option<Vectors> {
        self.vectors.take()
    }

    /// The labels, with the carried columns that have these `names`, or with all of them.
    pub fn columns(&self, names: Option<&[String]>) -> Result<Columns> {
        let (input, memory) = (self.input()?, self.session.host_memory().saturating_sub(self.held()));
        if let Some((labels, join)) = self.selection.labels.as_ref().zip(input.labels_join()) {
            self.session.progress.note(&format!("{labels}: {join}"));
        }
        self.session.timeline.time("input", || match names {
            Some(names) => input.some_columns(names, memory),
            None => input.columns(memory),
        })
    }

    pub fn input(&self) -> Result<&Input> {
        if let Some(input) = self.opened.get() {
            return Ok(input);
        }
        let open = || input::open(&self.path, self.selection, self.base, self.session.host_memory());
        let input = self.session.timeline.time("input", open)?;
        Ok(self.opened.get_or_init(|| input))
    }
}
