//! A finished map, and what can be done with it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use crate::{
    Data, Engine,
    artifact::{Anchors, ArtifactType, Centers, Graph, Kind, Map, Meta, Scores, Weights},
    engine::{Plan, Targets},
    error::Result,
    stage::{
        Atlas, Placer, Settings,
        tables::{EvaluateSettings, PlaceSettings},
    },
};

/// The artifacts that a model keeps. The map comes first, since reaching it makes all the others.
pub(super) const KEPT: [Kind; 5] = [Kind::Map, Kind::Centers, Kind::Graph, Kind::Weights, Kind::Anchors];

/// A finished map of some [`Data`], whose borrow it shares.
pub struct Model<'a> {
    pub(super) engine: Engine,
    pub(super) settings: Settings,
    /// The rows, with the artifacts among their operands.
    pub(super) data: Data<'a>,
    pub(super) history: History,
    /// The search index of the last [`Self::transform`].
    pub(super) placer: Mutex<Option<Arc<Placer>>>,
}

/// What says how a model's artifacts were made.
pub(super) enum History {
    Fitted(Plan),
    Loaded(Vec<Meta>),
}

/// A model's kNN graph. Row `i` has the entries `i * k..(i + 1) * k`, nearest first, and is not its own neighbour.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct KnnGraph<'a> {
    /// How many neighbours each row has.
    pub k: usize,
    /// The neighbours' row numbers.
    pub neighbors: &'a [u32],
    /// Their distances, under the model's metric.
    pub distances: &'a [f32],
    /// The share of the true neighbours that the search found, measured on a sample.
    pub recall: f64,
}

/// t-SNE's symmetric affinities in CSR form. They sum to the number of rows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AffinityMatrix<'a> {
    /// Row `i` has the entries `offsets[i]..offsets[i + 1]`.
    pub offsets: &'a [i64],
    /// Each entry's column.
    pub columns: &'a [u32],
    /// Each entry's affinity.
    pub values: &'a [f32],
}

impl Engine {
    /// Maps the `data`.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`](crate::Error::Setting) and [`Error::Memory`](crate::Error::Memory) come before any work is
    /// done. The data must have two distinct rows, and under a metric of angles no row without a direction.
    pub fn fit<'a>(&self, data: &Data<'a>, settings: &Settings) -> Result<Model<'a>> {
        let (plan, mut data) = (self.plan(data, settings)?, data.clone());
        let kept = KEPT.into_iter().chain(plan.task(Kind::Preparation).map(|task| task.stage.makes));
        let mut operands = data.operands.clone();
        self.run(&plan, &Targets::in_memory(&Vec::from_iter(kept)), &mut operands, &mut (), &mut ())?;
        data.operands.artifacts = operands.artifacts;
        Ok(Model {
            engine: self.clone(),
            settings: settings.clone(),
            data,
            history: History::Fitted(plan),
            placer: Mutex::default(),
        })
    }

    /// Returns only the map's coordinates, row after row. This takes less memory than [`Self::fit`], since each stage's
    /// result is freed once it has been used, and so are owned vectors.
    ///
    /// # Errors
    ///
    /// They are those of [`Self::fit`].
    pub fn fit_transform(&self, data: Data, settings: &Settings) -> Result<Vec<f32>> {
        let (plan, mut operands) = (self.plan(&data, settings)?, data.operands);
        self.run(&plan, &Targets::in_memory(&[Kind::Map]), &mut operands, &mut (), &mut ())?;
        Ok(operands.get::<Map>().positions.values().to_vec())
    }

    /// Returns the bytes of host memory that each stage would need at least on the CPU, by the stage's name.
    ///
    /// # Errors
    ///
    /// The settings must suit the data.
    pub fn memory_needs(&self, data: &Data, settings: &Settings) -> Result<BTreeMap<&'static str, usize>> {
        Ok(self.plan(data, settings)?.tasks.iter().map(|task| (task.stage.name, task.need.total())).collect())
    }

    fn plan(&self, data: &Data, settings: &Settings) -> Result<Plan> {
        self.install(|| Plan::new(settings, data.setup(), &data.operands, &[Kind::Map]))
    }
}

impl Model<'_> {
    /// Returns each row's [`Self::dimensions`] coordinates, row after row.
    pub fn map(&self) -> &[f32] {
        self.artifact::<Map>().positions.values()
    }

    /// Returns 2 or 3.
    pub fn dimensions(&self) -> usize {
        self.artifact::<Map>().positions.width()
    }

    /// Returns the number of each row's nearest k-means center.
    pub fn nearest_centers(&self) -> &[u32] {
        &self.artifact::<Map>().centers
    }

    /// Returns each center's coordinates as they were before the layout, in the manner of [`Self::map`].
    pub fn anchors(&self) -> &[f32] {
        self.artifact::<Anchors>().positions.values()
    }

    /// Returns the iteration and the coordinates of each snapshot that `layout.snapshot_every` asked for.
    pub fn snapshots(&self) -> impl Iterator<Item = (usize, &[f32])> {
        self.artifact::<Map>().snapshots.iter().map(|snapshot| (snapshot.iteration, &snapshot.positions.values()[..]))
    }

    /// Returns the kNN graph that the map was made from.
    pub fn graph(&self) -> KnnGraph<'_> {
        let Graph { neighbors, distances, search, .. } = self.artifact();
        KnnGraph {
            k: neighbors.width(),
            neighbors: neighbors.values(),
            distances: distances.values(),
            recall: search.recall,
        }
    }

    /// Returns the affinities that the map was made from.
    pub fn affinities(&self) -> AffinityMatrix<'_> {
        let Weights { offsets, neighbors, weights, .. } = self.artifact();
        AffinityMatrix { offsets, columns: neighbors, values: weights }
    }

    /// Puts `new` rows on the map, which does not move, and returns their coordinates. A row's place does not depend
    /// on the other new rows. The search index is kept for the next call with the same `settings`.
    ///
    /// # Errors
    ///
    /// The new rows must have the dimension of the mapped ones, and the settings must suit the map.
    pub fn transform(&self, new: &Data, settings: &PlaceSettings) -> Result<Vec<f32>> {
        let (map, centers) = (self.artifact::<Map>(), self.artifact::<Centers>());
        let parameters = settings.resolve(self.data.operands.vectors().shape(), centers.vectors.rows())?;
        let mut kept = self.placer.lock().expect("no holder panics");
        let placer = match kept.take().filter(|placer| placer.parameters == parameters) {
            Some(placer) => placer,
            None => {
                let atlas = Atlas {
                    vectors: self.data.operands.vectors().clone(),
                    centers: centers.clone(),
                    positions: map.positions.clone(),
                    nearest: Some(map.centers.clone()),
                    dof: self.settings.layout.dof(map.positions.width()) as f32,
                };
                Arc::new(self.engine.placer(atlas, parameters, 0)?.0)
            }
        };
        *kept = Some(placer.clone());
        drop(kept);
        Ok(self.engine.place(&placer, new.operands.vectors())?.0.positions.values().to_vec())
    }

    /// Scores the map against its data, and returns the scores by the names that `qvis evaluate` gives them. Those that
    /// need labels are there if the data has them.
    ///
    /// # Errors
    ///
    /// The settings must suit the data, and the work must fit in memory.
    pub fn evaluate(&self, settings: &EvaluateSettings) -> Result<BTreeMap<String, f64>> {
        let mut operands = self.data.operands.clone();
        self.engine.evaluate(
            &Settings { evaluate: settings.clone(), ..self.settings.clone() },
            &mut operands,
            &mut (),
        )?;
        Ok(operands.get::<Scores>().values.iter().cloned().collect())
    }

    pub(super) fn artifact<T: ArtifactType>(&self) -> &T {
        self.data.operands.get()
    }
}
