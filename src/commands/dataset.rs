//! The file of vectors that a command is given, read no further than the command needs.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, OnceLock},
};

use arrow_array::UInt32Array;
use serde::{Deserialize, Serialize};

use crate::{
    Engine, Metric,
    device::free_in_background,
    error::Result,
    export::take_rows,
    files::WatchedFiles,
    input::{self, Classes, Columns, Input},
    recipe::Hash,
    settings::{Job, Selection},
    stage::Setup,
    timing::timed,
    vectors::{Shape, Vectors},
};

/// What a run must know of its input before any stage. Finding it takes a pass over the vectors, so a store caches it
/// under [`Dataset::key`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputFacts {
    /// This is the hash of the vectors' values, whatever the format of their file.
    pub hash: Hash,
    pub shape: Shape,
    /// This is the metric that the file declares.
    metric: Option<Metric>,
    /// This line tells the user how the file was read.
    pub summary: String,
    /// If a few columns would dominate all distances, this is the message that says so.
    imbalance: Option<String>,
}

impl InputFacts {
    pub fn setup(&self) -> Setup {
        let mut setup = Setup::new(self.shape);
        setup.declared_metric = self.metric;
        setup.imbalance = self.imbalance.clone();
        setup
    }
}

/// An input that is opened on first use, so that a run whose stages are all cached never reads it.
pub struct Dataset<'a> {
    engine: &'a Engine,
    pub path: PathBuf,
    pub selection: &'a Selection,
    /// The paths in `selection` are relative to this folder.
    base: &'a Path,
    vector_files: WatchedFiles,
    /// These files lie among the shards, but are not read.
    passed_over: Vec<String>,
    /// This covers the files of the vectors and any file of labels.
    pub watched: WatchedFiles,
    opened: OnceLock<Input>,
    /// The vectors are kept here from when they are hashed until a stage takes them.
    vectors: Mutex<Option<Vectors>>,
}

impl<'a> Dataset<'a> {
    pub fn new(engine: &'a Engine, path: &Path, selection: &'a Selection, base: &'a Path) -> Result<Self> {
        let listing = input::list(path)?;
        let passed_over = listing.passed_over.iter().map(|(file, _)| file.display().to_string()).collect();
        let vector_files = WatchedFiles::new(listing.files)?;
        let watched = vector_files.and(&WatchedFiles::new(input::side_files(selection, base))?);
        Ok(Self {
            engine,
            path: path.into(),
            selection,
            base,
            vector_files,
            passed_over,
            watched,
            opened: OnceLock::new(),
            vectors: Mutex::default(),
        })
    }

    pub fn of_job(engine: &'a Engine, job: &'a Job) -> Result<Self> {
        Self::new(engine, &job.input, &job.spec.selection, &job.base)
    }

    /// Returns the key under which a store caches the [`InputFacts`], or `None` for a pipe. It changes when a file or
    /// the selection does. The choice of labels counts, since the column of labels is left out of the vectors.
    pub fn key(&self) -> Option<Hash> {
        let selection = Selection { carry: None, ..self.selection.clone() };
        Some(Hash::of_value(&(
            env!("CARGO_PKG_VERSION"),
            self.vector_files.fingerprint()?,
            &self.passed_over,
            selection,
        )))
    }

    /// Returns what the file's header says, without reading its values.
    pub fn setup(&self) -> Result<Setup> {
        let mut setup = Setup::new(self.input()?.shape());
        setup.declared_metric = self.input()?.metric();
        Ok(setup)
    }

    /// Starts the GPU in the background, if an input of this size would use it.
    pub fn warm_up(&self) -> Result<()> {
        self.engine.warm_up(None);
        self.engine.warm_up(Some(self.input()?.shape()));
        Ok(())
    }

    /// Reads, checks and hashes every vector.
    pub fn examine(&self) -> Result<InputFacts> {
        let input = self.input()?;
        let vectors = self.take_vectors()?;
        let hash = timed("input", || vectors.checked_hash());
        // A file that changed meanwhile would explain a bad value, so that is reported first.
        self.watched.check_unchanged()?;
        let hash = hash.map_err(|error| error.in_file(&self.path))?.into();
        let imbalance = timed("input", || input.imbalance(&vectors));
        *self.kept_vectors() = Some(vectors);
        Ok(InputFacts {
            hash,
            shape: input.shape(),
            metric: input.metric(),
            summary: input.describe().summary(),
            imbalance,
        })
    }

    /// Hands over the vectors that [`Self::examine`] has read, or else reads them.
    pub fn take_vectors(&self) -> Result<Vectors> {
        let kept = self.kept_vectors().take();
        let input = self.input()?;
        match kept {
            Some(vectors) => Ok(vectors),
            None => timed("input", || input.vectors()),
        }
    }

    /// Frees the vectors that [`Self::examine`] has read, if nothing has taken them.
    pub fn free_vectors(&self) {
        if let Some(vectors) = self.kept_vectors().take() {
            free_in_background(vectors);
        }
    }

    /// Returns the part of `--memory` that the decoded vectors take while they are held.
    pub fn vector_bytes(&self) -> usize {
        self.engine.budgeted(self.opened.get().map_or(0, Input::memory))
    }

    /// Reads the labels and the carried columns that have these `names`, or all carried columns if there is no list.
    /// `held` bytes of the memory budget are already in use.
    pub fn columns(&self, names: Option<&[String]>, held: usize) -> Result<Columns> {
        let input = self.input()?;
        let memory = self.engine.host_memory().saturating_sub(held);
        if let Some((labels, join)) = self.selection.labels.as_ref().zip(input.labels_join()) {
            self.engine.note(&format!("{labels}: {join}"));
        }
        timed("input", || match names {
            Some(names) => input.some_columns(names, memory),
            None => input.columns(memory),
        })
    }

    /// Returns the class of each row, or of each of some `rows`, if there are labels to score.
    pub fn classes(&self, rows: Option<&UInt32Array>) -> Result<Option<Arc<[u32]>>> {
        if self.selection.labels.is_none() {
            return Ok(None);
        }
        let Some(labels) = self.input()?.labels()? else { return Ok(None) };
        Classes::for_scores(match rows {
            Some(rows) => take_rows(&labels, rows)?,
            None => labels,
        })
    }

    /// Returns the open input, and opens it if this is the first call.
    pub fn input(&self) -> Result<&Input> {
        if let Some(input) = self.opened.get() {
            return Ok(input);
        }
        let input = timed("input", || input::open(&self.path, self.selection, self.base, self.engine.host_memory()))?;
        Ok(self.opened.get_or_init(|| input))
    }

    fn kept_vectors(&self) -> MutexGuard<'_, Option<Vectors>> {
        self.vectors.lock().expect("no holder panics")
    }
}
