//! A finished map and what it was made from, opened for `evaluate` and `place`.

use std::path::PathBuf;

use arrow_buffer::ScalarBuffer;
use serde::Deserialize;

use super::{
    Goal, Plan, Session, State, Step, forecast,
    given::coordinates,
    kinship::{check_kinship, check_space, read_whole},
    source::Source,
};
use crate::{
    artifact::{self, Centers, Decoded, Graph, Kind, Map, Table},
    error::{Result, invalid},
    files::Watched,
    input::{self, Vectors},
    matrix::Matrix,
    recipe::json,
    settings::SpaceSettings,
    store::Store,
};

/// Where a map and its makings are.
pub struct Origin {
    /// The input, and the settings.
    pub plan: Plan,
    /// An artifact, or any table or array of coordinates in the input's order.
    pub map: PathBuf,
    /// The map's columns or array, where they are not `x`, `y` and perhaps `z`.
    pub axes: Option<Vec<String>>,
    pub centers: Option<PathBuf>,
    pub graph: Option<PathBuf>,
}

impl Origin {
    /// A pipeline's map and centers, and its graph if that is wanted and still there.
    pub fn of_pipeline(session: &Session, plan: Plan, store: &Store, with_graph: bool) -> Result<Self> {
        let steps =
            forecast(session, &plan, store, &Goal { until: Some(Step::making(Kind::Map)), ..Goal::default() })?.steps;
        let find = |kind: Kind| match &steps.iter().find(|foreseen| foreseen.step.makes == kind)?.state {
            State::Cached(record) => store.object(record.output).map(|_| store.object_path(record.output)),
            _ => None,
        };
        let need = |kind: Kind| {
            let (pipeline, stage) = (plan.owner().display(), Step::making(kind).name());
            let remedy = format!("make it with `qvis run {pipeline} --until {stage}`");
            find(kind)
                .ok_or_else(|| invalid!("the store has no {} for this input and these settings: {remedy}", kind.name()))
        };
        let (map, centers) = (need(Kind::Map)?, Some(need(Kind::Centers)?));
        Ok(Self { map, axes: None, centers, graph: with_graph.then(|| find(Kind::Graph)).flatten(), plan })
    }

    /// The input, unread, and every file that a result must not overwrite.
    pub(super) fn source<'a>(&'a self, session: &'a Session) -> Result<(Source<'a>, Watched)> {
        let source = Source::new(session, &self.plan.input, &self.plan.spec.input.selection, &self.plan.base)?;
        let others = input::files(&self.map)?.into_iter().chain(self.centers.clone()).chain(self.graph.clone());
        let inputs = source.watched.and(&Watched::new(others.chain(self.plan.pipeline().map(PathBuf::from)))?);
        session.machine.prepare(None);
        session.machine.prepare(Some(source.shape()?));
        Ok((source, inputs))
    }
}

pub(super) struct Finished {
    pub vectors: Vectors,
    pub space: SpaceSettings,
    pub positions: Matrix<f32>,
    /// Each row's nearest center, if the map is an artifact.
    pub nearest: Option<ScalarBuffer<u32>>,
    pub centers: Option<Centers>,
    pub graph: Option<Graph>,
}

impl Finished {
    /// Refuses artifacts that do not belong together, or to the input.
    pub fn read(session: &Session, origin: &Origin, source: &mut Source) -> Result<Self> {
        let read = |path: &Option<PathBuf>, kind| path.as_deref().map(|path| read_whole(path, kind)).transpose();
        let (map, centers, graph) = session.timeline.time("load", || {
            let is_file = origin.axes.is_none() && origin.map.is_file();
            let map = is_file.then(|| artifact::read_if_artifact(&origin.map)).transpose()?.flatten();
            Ok::<_, crate::Error>((map, read(&origin.centers, Kind::Centers)?, read(&origin.graph, Kind::Graph)?))
        })?;
        let files = [(&map, Some(&origin.map)), (&centers, origin.centers.as_ref()), (&graph, origin.graph.as_ref())];
        let metas =
            Vec::from_iter(files.into_iter().filter_map(|(file, path)| Some((&file.as_ref()?.meta, path?.as_path()))));
        let facts = source.examine(!metas.is_empty())?;
        check_kinship(facts.hash.zip(Some(&origin.plan.input)), &metas)?;
        if let (Some(map), Some(centers), Some(path)) = (&map, &centers, &origin.centers) {
            map.check_made_from(centers, [&origin.map, path])?;
        }
        session.progress.note(&format!("{}: {}", origin.plan.input.display(), facts.summary));

        let made_with = metas.iter().flat_map(|(meta, _)| meta.lineage()).find(|&(kind, _)| kind == Kind::Centers);
        let space = match made_with.map(|(_, recipe)| &recipe.settings["space"]) {
            Some(fixed) => {
                check_space(&json(&origin.plan.spec.input.space), fixed)?;
                SpaceSettings::deserialize(fixed).map_err(|error| invalid!("the map is from a newer qvis: {error}"))?
            }
            None => origin.plan.spec.choices(facts.metric).space.resolve(facts.shape)?,
        };
        let map = map.as_ref().map(|map| map.table::<Map>(&origin.map)).transpose()?;
        let remedy = "Name the map's two or three columns, or its array, with --axes";
        let positions =
            map.map_or_else(|| coordinates(&origin.map, origin.axes.clone(), remedy), |map| Ok(map.positions.clone()))?;
        if positions.rows() != facts.shape.rows {
            let (path, points, rows) = (origin.map.display(), positions.rows(), facts.shape.rows);
            return Err(invalid!(
                "{path} has {points} points and the input {rows} rows: a map needs one for each, in order"
            ));
        }
        Ok(Self {
            vectors: source.vectors()?.clone(),
            space,
            positions,
            nearest: map.map(|map| map.centers.clone()),
            centers: table(centers),
            graph: table(graph),
        })
    }
}

pub(super) fn table<T: Table>(file: Option<Decoded>) -> Option<T> {
    T::within(&file?.artifact).cloned()
}
