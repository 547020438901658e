//! A finished map and what it was made from, opened for `export`, `evaluate` and `place`.

use std::path::PathBuf;

use super::{
    dataset::Dataset,
    forecast::forecast,
    map_file::{MapChoice, MapFile},
    open_job::Goal,
    recorded_space::{check_space, recorded_space},
};
use crate::{
    Engine,
    artifact::{Centers, Kind, check_ancestry, read_unsharded},
    engine::StageState,
    error::{Result, invalid},
    export::MapRows,
    files::WatchedFiles,
    input,
    settings::{InputSettings, Job},
    stage::{Operands, Settings},
    store::Store,
    timing::timed,
};

/// The files of a map and of what it was made from.
pub struct MapOrigin {
    /// This names the input and holds the settings.
    pub job: Job,
    pub map: MapChoice,
    pub centers: Option<PathBuf>,
    pub graph: Option<PathBuf>,
}

impl MapOrigin {
    /// Finds a pipeline's map in its store. The centers, and the graph if it is wanted, come too if they are still
    /// there. If an earlier release last ran the pipeline, its map serves until the pipeline is run again.
    pub fn of_pipeline(engine: &Engine, job: Job, store: &Store, with_graph: bool) -> Result<Self> {
        let stages = forecast(engine, &job, store, &Goal { until: Some(Kind::Map), ..Goal::default() })?.stages;
        let cached = |kind: Kind| match &stages.iter().find(|task| task.stage.makes == kind)?.state {
            StageState::Cached(record) => Some(record),
            _ => None,
        };
        let last_run = store.latest_run(job.owner(), job.variant.as_deref()).steps;
        let earlier = |kind: Kind| last_run.get(kind.stage().name);
        let is_outdated = |kind: Kind| earlier(kind).is_some_and(|record| record.recipe.version < kind.stage().version);
        let takes_earlier = cached(Kind::Map).is_none()
            && earlier(Kind::Map).is_some()
            && stages.iter().any(|task| is_outdated(task.stage.makes));
        if takes_earlier {
            engine.note(
                "an earlier release of qvis drew this pipeline's map, which is used until `qvis run` replaces it",
            );
        }
        let find = |kind: Kind| {
            let output = if takes_earlier { earlier(kind) } else { cached(kind) }?.output;
            store.object(output).map(|_| store.object_path(output))
        };
        let path = find(Kind::Map).ok_or_else(|| {
            let remedy = format!("make it with `qvis run {} --until layout`", job.owner().display());
            invalid!("the store has no map for this input and these settings: {remedy}")
        })?;
        let map = MapChoice { path, coordinates: None, other_vectors: false };
        Ok(Self { map, centers: find(Kind::Centers), graph: if with_graph { find(Kind::Graph) } else { None }, job })
    }

    /// Returns the input, unread, and every file that a result must not overwrite.
    pub(super) fn dataset<'a>(&'a self, engine: &'a Engine) -> Result<(Dataset<'a>, WatchedFiles)> {
        let dataset = Dataset::of_job(engine, &self.job)?;
        let others = input::files(&self.map.path)?.into_iter().chain(self.centers.clone()).chain(self.graph.clone());
        let inputs = dataset.watched.and(&WatchedFiles::new(others.chain(self.job.pipeline().map(PathBuf::from)))?);
        Ok((dataset, inputs))
    }
}

pub(super) struct FinishedMap {
    /// These are the job's settings, but rows are compared as they were for the map unless the user has chosen
    /// otherwise.
    pub settings: Settings,
    /// These hold a vector for each of the map's points, and the centers and the graph if they were given.
    pub operands: Operands,
    pub map: MapRows,
}

impl FinishedMap {
    /// Reads the map, the input and any artifacts. Refuses files that do not belong with each other or with the input.
    pub fn read(engine: &Engine, origin: &MapOrigin, dataset: &Dataset) -> Result<Self> {
        dataset.warm_up()?;
        let read = |path: &Option<PathBuf>, kind| path.as_deref().map(|path| read_unsharded(path, kind)).transpose();
        let (mut file, centers, graph) = timed("load", || {
            let file = MapFile::open(engine, &origin.map)?;
            Ok::<_, crate::Error>((file, read(&origin.centers, Kind::Centers)?, read(&origin.graph, Kind::Graph)?))
        })?;
        let facts = dataset.examine()?;
        engine.note(&format!("{}: {}", origin.job.input.display(), facts.summary));
        file.align(engine, dataset, &facts)?;

        let centers_file = centers.as_ref().zip(origin.centers.as_deref());
        let graph_file = graph.as_ref().zip(origin.graph.as_deref());
        let map_file = file.trusted_artifact().map(|artifact| (artifact, file.path()));
        let artifacts = [centers_file, graph_file, map_file].into_iter().flatten();
        let metas = Vec::from_iter(artifacts.map(|(artifact, path)| (&artifact.meta, path)));
        check_ancestry(Some((facts.hash, &origin.job.input)), &metas)?;
        if let Some((centers, path)) = centers_file {
            file.check_related(centers, path)?;
        }

        // An artifact fixes how rows are compared. An exported map only supplies defaults, which the user may override.
        let mut settings = origin.job.spec.settings.clone();
        let fixed = check_space(&settings.input, metas.iter().map(|&(meta, _)| meta))?;
        let recorded = file.map.provenance.as_ref().map(|provenance| recorded_space(provenance.stage("quantize")));
        let all = dataset.take_vectors()?;
        let vectors = file.map.rows.as_ref().map_or_else(|| all.clone(), |rows| all.take(rows.values()));
        let space = &mut settings.input;
        if let Some(recorded) = fixed.or(recorded.transpose()?) {
            *space = InputSettings {
                metric: space.metric.or(recorded.metric),
                arcsinh: space.arcsinh.or(recorded.arcsinh),
                standardize: space.standardize.or(recorded.standardize),
                // A few placed rows or a small subset cannot have more principal components than rows.
                pca: space.pca.or(recorded.pca).map(|components| components.min(vectors.shape().rows)),
            };
        } else {
            let setup = facts.setup();
            space.metric = space.metric.or(setup.declared_metric);
            setup.check_balance(space)?;
        }
        if let (Some(path), Some(_)) = (&origin.graph, &file.map.rows) {
            return Err(invalid!(
                "{} is the graph of all the rows, and the map has only some: leave it out",
                path.display()
            ));
        }

        let mut operands = Operands { vectors: Some(vectors), ..Operands::default() };
        for decoded in centers.into_iter().chain(graph) {
            operands.insert(decoded.artifact);
        }
        // The centers hold their preparation, which then need not be fitted again.
        if let Some(preparation) = operands.find::<Centers>().and_then(|centers| centers.space.preparation.clone()) {
            operands.insert(preparation);
        }
        Ok(Self { settings, operands, map: file.map })
    }
}
