//! The files of precomputed neighbours and of starting coordinates that settings name. A recipe has the hash of their
//! values in the input's order, so their path and their format do not count.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{dataset::Dataset, memo::memoized};
use crate::{
    Engine,
    error::{Result, bad_setting, invalid},
    files::WatchedFiles,
    input::{self, TableFile},
    matrix::Matrix,
    recipe::Hash,
    settings::JobSpec,
    stage::{Operands, PrecomputedNeighbors, Setup, UserInput},
    store::Store,
};

pub struct SideFiles<'a> {
    engine: &'a Engine,
    neighbors: Option<PathBuf>,
    distances: Option<PathBuf>,
    start: Option<PathBuf>,
    pub watched: WatchedFiles,
    /// What was read in order to hash it is kept here until a stage takes it.
    loaded: Operands,
}

impl<'a> SideFiles<'a> {
    pub fn new(engine: &'a Engine, spec: &JobSpec, base: &Path) -> Result<Self> {
        let graph = &spec.graph;
        if graph.distances.is_some() && graph.neighbors.is_none() {
            return Err(bad_setting!(
                "graph.distances",
                "is set, and graph.neighbors is not: give the neighbours' ids too"
            ));
        }
        let files = spec.side_files().map(|path| input::files(&base.join(path))).collect::<Result<Vec<_>>>()?;
        let in_base = |path: &Option<PathBuf>| path.as_ref().map(|path| base.join(path));
        Ok(Self {
            engine,
            neighbors: in_base(&graph.neighbors),
            distances: in_base(&graph.distances),
            start: in_base(&spec.layout.start),
            watched: WatchedFiles::new(files.concat())?,
            loaded: Operands::default(),
        })
    }

    /// Notes the files' sizes in `setup`, and returns their hashes. Only `layout` can run without a `dataset`, and the
    /// starting coordinates are then matched to the rows by position.
    pub fn examine(
        &mut self,
        dataset: Option<&Dataset>,
        store: Option<&Store>,
        setup: &mut Setup,
    ) -> Result<BTreeMap<UserInput, Hash>> {
        if self.neighbors.is_none() && self.start.is_none() {
            return Ok(BTreeMap::new());
        }
        let files = dataset.map_or(self.watched.clone(), |dataset| self.watched.and(&dataset.watched));
        let names = [&self.neighbors, &self.distances, &self.start]
            .map(|path| path.as_ref().map(|path| path.display().to_string()));
        let question = (names, dataset.map(|dataset| dataset.selection));
        let (hashes, precomputed_k, start_shape) = memoized(store, question, &files, || {
            self.loaded.neighbors = self.read_neighbors(dataset)?;
            self.loaded.start = self.read_start(dataset)?;
            let mut found = Setup::default();
            found.adopt(&self.loaded);
            Ok((self.loaded.input_hashes()?, found.precomputed_k, found.start))
        })?;
        setup.precomputed_k = precomputed_k;
        setup.start = start_shape;
        Ok(hashes)
    }

    pub fn take_neighbors(&mut self, dataset: Option<&Dataset>) -> Result<Option<PrecomputedNeighbors>> {
        match self.loaded.neighbors.take() {
            Some(neighbors) => Ok(Some(neighbors)),
            None => self.read_neighbors(dataset),
        }
    }

    pub fn take_start(&mut self, dataset: Option<&Dataset>) -> Result<Option<Matrix<f32>>> {
        match self.loaded.start.take() {
            Some(start) => Ok(Some(start)),
            None => self.read_start(dataset),
        }
    }

    fn read_neighbors(&self, dataset: Option<&Dataset>) -> Result<Option<PrecomputedNeighbors>> {
        let Some((path, dataset)) = self.neighbors.as_ref().zip(dataset) else { return Ok(None) };
        let read = input::read_neighbors(dataset.input()?, path, self.distances.as_deref())?;
        self.engine.note(&format!("{}: {}", path.display(), read.join));
        Ok(Some(PrecomputedNeighbors { ids: read.ids, distances: read.distances }))
    }

    fn read_start(&self, dataset: Option<&Dataset>) -> Result<Option<Matrix<f32>>> {
        let Some(path) = &self.start else { return Ok(None) };
        let table = TableFile::open(path, self.engine.host_memory())?;
        let points =
            table.points(None, "layout.start needs an array of coordinates, or the columns x, y and perhaps z")?;
        let join = match dataset {
            Some(dataset) => table.join_to(&points, dataset.input()?)?,
            None => Default::default(),
        };
        if let missing @ 1.. = join.missing() {
            return Err(table.blame(invalid!(
                "it has no point for {missing} of the input's ids, and layout.start needs one for each"
            )));
        }
        self.engine.note(&format!("{}: {join}", path.display()));
        Ok(Some(join.rows.map_or(points.positions.clone(), |rows| points.positions.take(rows.values()))))
    }
}
