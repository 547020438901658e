//! A finished map and what it was made from, opened for `export`, `evaluate` and `place`.

use std::path::PathBuf;

use super::{
    Goal, MapChoice,
    dataset::Dataset,
    forecast,
    map_file::MapFile,
    recorded_space::{check_space, recorded_space},
};
use crate::{
    Engine,
    artifact::{Centers, Kind, check_ancestry, read_whole},
    engine::StageState,
    error::{Result, invalid},
    export::MapRows,
    files::Watched,
    input::{self},
    settings::{InputSettings, Job},
    stage::{Operands, Settings},
    store::Store,
    timing::timed,
};

/// Where a map is, and what it was made from.
pub struct Origin {
    /// The input, and the settings.
    pub job: Job,
    pub map: MapChoice,
    pub centers: Option<PathBuf>,
    pub graph: Option<PathBuf>,
}

impl Origin {
    /// Finds a pipeline's map and centers, and its graph if that is wanted and still there.
    pub fn of_pipeline(engine: &Engine, job: Job, store: &Store, with_graph: bool) -> Result<Self> {
        let stages = forecast(engine, &job, store, &Goal { until: Some(Kind::Map), ..Goal::default() })?.stages;
        let find = |kind: Kind| match &stages.iter().find(|foreseen| foreseen.stage.makes == kind)?.state {
            StageState::Cached(record) => store.object(record.output).map(|_| store.object_path(record.output)),
            _ => None,
        };
        let path = find(Kind::Map).ok_or_else(|| {
            let remedy = format!("make it with `qvis run {} --until layout`", job.owner().display());
            invalid!("the store has no map for this input and these settings: {remedy}")
        })?;
        let map = MapChoice { path, coordinates: None, other_vectors: false };
        Ok(Self { map, centers: find(Kind::Centers), graph: with_graph.then(|| find(Kind::Graph)).flatten(), job })
    }

    /// Returns the input, unread, and every file that a result must not overwrite.
    pub(super) fn dataset<'a>(&'a self, engine: &'a Engine) -> Result<(Dataset<'a>, Watched)> {
        let dataset = Dataset::of_job(engine, &self.job)?;
        let others = input::files(&self.map.path)?.into_iter().chain(self.centers.clone()).chain(self.graph.clone());
        let inputs = dataset.watched.and(&Watched::new(others.chain(self.job.pipeline().map(PathBuf::from)))?);
        Ok((dataset, inputs))
    }
}

pub(super) struct FinishedMap {
    /// The job's settings, with the rows compared as they were for the map unless the user has chosen otherwise.
    pub settings: Settings,
    /// A vector for each of the map's points, and any centers and graph.
    pub operands: Operands,
    pub map: MapRows,
}

impl FinishedMap {
    /// Refuses files that do not belong together, or to the input.
    pub fn read(engine: &Engine, origin: &Origin, dataset: &Dataset) -> Result<Self> {
        dataset.warm_up()?;
        let read = |path: &Option<PathBuf>, kind| path.as_deref().map(|path| read_whole(path, kind)).transpose();
        let (mut file, centers, graph) = timed("load", || {
            let file = MapFile::open(engine, &origin.map)?;
            Ok::<_, crate::Error>((file, read(&origin.centers, Kind::Centers)?, read(&origin.graph, Kind::Graph)?))
        })?;
        let facts = dataset.examine()?;
        engine.note(&format!("{}: {}", origin.job.input.display(), facts.summary));
        file.align(engine, dataset, &facts)?;
        let files = [centers.as_ref().zip(origin.centers.as_deref()), graph.as_ref().zip(origin.graph.as_deref())];
        let own = file.artifact().filter(|_| file.map.provenance.is_some()).map(|(own, _)| (own, file.path()));
        let metas = Vec::from_iter(files.into_iter().chain([own]).flatten().map(|(file, path)| (&file.meta, path)));
        check_ancestry(Some((facts.hash, &origin.job.input)), &metas)?;
        files[0].map_or(Ok(()), |(centers, path)| file.check_related(centers, path))?;

        // An artifact fixes how rows are compared. A result only says how they were, and the user may choose otherwise.
        let mut settings = origin.job.spec.settings.clone();
        let fixed = check_space(&settings.input, metas.iter().map(|&(meta, _)| meta))?;
        let recorded = file.map.provenance.as_ref().map(|provenance| recorded_space(provenance.stage("quantize")));
        let all = dataset.take_vectors()?;
        let vectors = file.map.rows.as_ref().map_or_else(|| all.clone(), |rows| all.take(rows.values()));
        let (own, setup) = (&mut settings.input, facts.setup());
        if let Some(recorded) = fixed.or(recorded.transpose()?) {
            *own = InputSettings {
                metric: own.metric.or(recorded.metric),
                arcsinh: own.arcsinh.or(recorded.arcsinh),
                standardize: own.standardize.or(recorded.standardize),
                // A few placed rows, or a small subset, have no more components than rows.
                pca: own.pca.or(recorded.pca).map(|components| components.min(vectors.shape().rows)),
            };
        } else {
            own.metric = own.metric.or(setup.declared_metric);
            setup.check_balance(own)?;
        }
        if let (Some(path), Some(_)) = (&origin.graph, &file.map.rows) {
            return Err(invalid!(
                "{} is the graph of all the rows, and the map has only some: leave it out",
                path.display()
            ));
        }

        let (map, mut operands) = (file.map, Operands { vectors: Some(vectors), ..Operands::default() });
        centers.into_iter().chain(graph).for_each(|file| operands.insert(file.artifact));
        if let Some(preparation) = operands.find::<Centers>().and_then(|centers| centers.space.preparation.clone()) {
            operands.insert(preparation);
        }
        Ok(Self { settings, operands, map })
    }
}
