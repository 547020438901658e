//! The file of vectors that a command is given, read no further than the command needs.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, OnceLock},
};

use arrow_array::UInt32Array;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Engine, Metric,
    engine::free_in_background,
    error::Result,
    export::take_rows,
    files::Watched,
    input,
    input::{Classes, Columns, Input},
    recipe::Hash,
    settings::{Job, Selection},
    stage::Setup,
    store::Store,
    timing::timed,
    vectors::{Shape, Vectors},
};

/// What a run must know of its input before any stage. The store remembers it by the files' stamps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Facts {
    /// The hash of the vectors.
    pub hash: Hash,
    pub shape: Shape,
    metric: Option<Metric>,
    pub summary: String,
    imbalance: Option<String>,
}

impl Facts {
    pub fn setup(&self) -> Setup {
        let mut setup = Setup::new(self.shape);
        (setup.declared_metric, setup.imbalance) = (self.metric, self.imbalance.clone());
        setup
    }
}

pub struct Dataset<'a> {
    engine: &'a Engine,
    pub path: PathBuf,
    pub selection: &'a Selection,
    base: &'a Path,
    /// The files of the vectors.
    data: Watched,
    /// The names of the files beside those that are not read.
    passed_over: Vec<String>,
    /// The files of the vectors and the file of labels.
    pub watched: Watched,
    opened: OnceLock<Input>,
    /// The vectors, from when they are hashed until a stage takes them.
    vectors: Mutex<Option<Vectors>>,
}

impl<'a> Dataset<'a> {
    pub fn new(engine: &'a Engine, path: &Path, selection: &'a Selection, base: &'a Path) -> Result<Self> {
        let listing = input::list(path)?;
        let passed_over = listing.passed_over.iter().map(|(file, _)| file.display().to_string()).collect();
        let data = Watched::new(listing.files)?;
        let watched = data.and(&Watched::new(input::side_files(selection, base))?);
        let (opened, vectors) = (OnceLock::new(), Mutex::default());
        Ok(Self { engine, path: path.into(), selection, base, data, passed_over, watched, opened, vectors })
    }

    pub fn of_job(engine: &'a Engine, job: &'a Job) -> Result<Self> {
        Self::new(engine, &job.input, &job.spec.selection, &job.base)
    }

    /// Returns what stands for the [`Facts`] for as long as the files stay untouched. The labels count, since a
    /// column that is the label is no feature.
    pub fn key(&self) -> Option<Hash> {
        let selection = Selection { carry: None, ..self.selection.clone() };
        Some(Hash::of_value(&(env!("CARGO_PKG_VERSION"), self.data.fingerprint()?, &self.passed_over, selection)))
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
        self.input().map(|input| self.engine.warm_up(Some(input.shape())))
    }

    /// Reads, checks and hashes every vector.
    pub fn examine(&self) -> Result<Facts> {
        let (input, vectors) = (self.input()?, self.take_vectors()?);
        let hash = timed("input", || vectors.checked_hash());
        self.watched.check_unchanged()?;
        let hash = hash.map_err(|error| error.in_file(&self.path))?.into();
        let imbalance = timed("input", || input.imbalance(&vectors));
        *self.kept_vectors() = Some(vectors);
        Ok(Facts { hash, shape: input.shape(), metric: input.metric(), summary: input.describe().summary(), imbalance })
    }

    /// Hands over the vectors that [`Self::examine`] has read, or else reads them.
    pub fn take_vectors(&self) -> Result<Vectors> {
        let (kept, input) = (self.kept_vectors().take(), self.input()?);
        kept.map_or_else(|| timed("input", || input.vectors()), Ok)
    }

    /// Frees the vectors that [`Self::examine`] has read, if nothing has taken them.
    pub fn free_vectors(&self) {
        self.kept_vectors().take().into_iter().for_each(free_in_background);
    }

    /// Returns the part of `--memory` that the decoded vectors take while they are held.
    pub fn vector_bytes(&self) -> usize {
        self.engine.counted(self.opened.get().map_or(0, Input::memory))
    }

    /// Reads the labels, with the carried columns that have these `names` or with all of them, while `held` bytes are taken.
    pub fn columns(&self, names: Option<&[String]>, held: usize) -> Result<Columns> {
        let (input, memory) = (self.input()?, self.engine.host_memory().saturating_sub(held));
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
        let Some(labels) = self.selection.labels.as_ref().map(|_| self.input()?.labels()).transpose()?.flatten() else {
            return Ok(None);
        };
        Classes::for_scores(rows.map_or(Ok(labels.clone()), |rows| take_rows(&labels, rows))?)
    }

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

/// Returns what `find` says of some `files`. A store remembers the answer to each `question` by the files' stamps.
pub fn remembered<T: Serialize + DeserializeOwned>(
    store: Option<&Store>,
    question: impl Serialize,
    files: &Watched,
    find: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let place = store
        .and_then(|store| Some((store, Hash::of_value(&(env!("CARGO_PKG_VERSION"), question, files.fingerprint()?)))));
    if let Some(known) = place.and_then(|(store, key)| store.input(key)) {
        return Ok(known);
    }
    let answer = find()?;
    files.check_unchanged()?;
    if let Some((store, key)) = place.filter(|(store, _)| store.exists()) {
        // Forgetting costs only finding it again.
        let _ = store.lease().and_then(|lease| lease.remember_input(key, &answer));
    }
    Ok(answer)
}
