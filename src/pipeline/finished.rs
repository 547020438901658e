//! A finished map and what it was made from, opened for `export`, `evaluate` and `place`.

use std::path::PathBuf;

use serde::Deserialize;

use super::{
    Goal, MapChoice, Plan, Session, State, Step, forecast,
    kinship::{check_kinship, check_space, read_whole},
    map_file::MapFile,
    source::Source,
    spec::overlay,
};
use crate::{
    artifact::{Centers, Decoded, Graph, Kind, Table},
    error::{Result, invalid},
    export::MapRows,
    files::Watched,
    input::{
        Vectors, {self},
    },
    recipe::json,
    settings::{SpaceChoices, SpaceSettings},
    store::Store,
};

/// Where a map and its makings are.
pub struct Origin {
    /// The input, and the settings.
    pub plan: Plan,
    pub map: MapChoice,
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
        let path = find(Kind::Map).ok_or_else(|| {
            let remedy = format!("make it with `qvis run {} --until layout`", plan.owner().display());
            invalid!("the store has no map for this input and these settings: {remedy}")
        })?;
        let map = MapChoice { path, coordinates: None, other_vectors: false };
        Ok(Self { map, centers: find(Kind::Centers), graph: with_graph.then(|| find(Kind::Graph)).flatten(), plan })
    }

    /// The input, unread, and every file that a result must not overwrite.
    pub(super) fn source<'a>(&'a self, session: &'a Session) -> Result<(Source<'a>, Watched)> {
        let source = Source::new(session, &self.plan.input, &self.plan.spec.input.selection, &self.plan.base)?;
        let others = input::files(&self.map.path)?.into_iter().chain(self.centers.clone()).chain(self.graph.clone());
        let inputs = source.watched.and(&Watched::new(others.chain(self.plan.pipeline().map(PathBuf::from)))?);
        Ok((source, inputs))
    }
}

pub(super) struct Finished {
    /// One for each of the map's points.
    pub vectors: Vectors,
    pub space: SpaceSettings,
    pub map: MapRows,
    pub centers: Option<Centers>,
    pub graph: Option<Graph>,
}

impl Finished {
    /// Refuses files that do not belong together, or to the input.
    pub fn read(session: &Session, origin: &Origin, source: &Source) -> Result<Self> {
        session.machine.prepare(None);
        session.machine.prepare(Some(source.shape()?));
        let read = |path: &Option<PathBuf>, kind| path.as_deref().map(|path| read_whole(path, kind)).transpose();
        let (mut file, centers, graph) = session.timeline.time("load", || {
            let file = MapFile::open(session, &origin.map)?;
            Ok::<_, crate::Error>((file, read(&origin.centers, Kind::Centers)?, read(&origin.graph, Kind::Graph)?))
        })?;
        let facts = source.examine()?;
        session.progress.note(&format!("{}: {}", origin.plan.input.display(), facts.summary));
        file.align(session, source, &facts)?;
        let files = [centers.as_ref().zip(origin.centers.as_deref()), graph.as_ref().zip(origin.graph.as_deref())];
        let own = file.artifact().filter(|_| file.map.provenance.is_some()).map(|(own, _)| (own, file.path()));
        let metas = Vec::from_iter(files.into_iter().chain([own]).flatten().map(|(file, path)| (&file.meta, path)));
        check_kinship(Some((facts.hash, &origin.plan.input)), &metas)?;
        files[0].map_or(Ok(()), |(centers, path)| file.check_related(centers, path))?;

        // An artifact fixes how rows are compared. A result only says how they were, and the user may choose otherwise.
        let mut chosen = json(&origin.plan.spec.choices(facts.metric).space);
        let fixed = metas.iter().flat_map(|(meta, _)| meta.lineage()).find(|&(kind, _)| kind == Kind::Centers);
        let fixed = fixed.map(|(_, recipe)| &recipe.settings["space"]);
        let own_choices = json(&origin.plan.spec.input.space);
        fixed.map_or(Ok(()), |fixed| check_space(&own_choices, fixed))?;
        let recorded = fixed.or(file.map.provenance.as_ref().map(|provenance| &provenance.stage("quantize")["space"]));
        if let Some(recorded) = recorded {
            overlay(&mut chosen, recorded);
            let set = own_choices.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
            set.for_each(|(key, value)| chosen[key] = value.clone());
        }
        let space =
            SpaceChoices::deserialize(chosen).map_err(|error| invalid!("the map is from a newer qvis: {error}"))?;

        let all = source.vectors()?;
        let vectors = file.map.rows.as_ref().map_or_else(|| all.clone(), |rows| all.take(rows.values()));
        // A few placed rows, or a small subset, have no more components than rows.
        let pca = space.pca.map(|pca| if recorded.is_some() { pca.min(vectors.shape().rows) } else { pca });
        let space = SpaceChoices { pca, ..space }.resolve(vectors.shape())?;
        if recorded.is_none() {
            facts.check_balance(&space)?;
        }
        if let (Some(path), Some(_)) = (&origin.graph, &file.map.rows) {
            return Err(invalid!(
                "{} is the graph of all the rows, and the map has only some: leave it out",
                path.display()
            ));
        }
        Ok(Self { vectors, space, map: file.map, centers: table(centers), graph: table(graph) })
    }
}

pub(super) fn table<T: Table>(file: Option<Decoded>) -> Option<T> {
    T::within(&file?.artifact).cloned()
}
