//! The files that settings name. They count in a recipe by their content, wherever they lie, and by how their rows meet
//! the input's.

use std::path::Path;

use serde::{Serialize, de::DeserializeOwned};

use super::{Session, source::Source};
use crate::{
    error::{Result, invalid},
    files::{Watched, hash_of_file},
    input::{
        Join, Table, {self},
    },
    matrix::Matrix,
    recipe::Hash,
    settings::{Choices, File, Settings},
    stage::{Given, Stage},
    store::Store,
};

/// Reads the named files beside an input. Only `layout` may have none, and its start then goes by position.
#[derive(Clone, Copy)]
pub(super) struct NamedFiles<'a> {
    pub session: &'a Session,
    pub source: Option<&'a Source<'a>>,
}

/// The named files that one stage reads, in the input's order.
#[derive(Default)]
pub(super) struct Loaded {
    pub neighbors: Option<Given>,
    pub start: Option<Matrix<f32>>,
}

impl NamedFiles<'_> {
    /// Finds the files, from `base`, and fills in their hashes and the choices that follow from them. A store
    /// remembers those by the files' stamps.
    pub fn examine(&self, choices: &mut Choices, base: &Path, store: Option<&Store>) -> Result<Watched> {
        let mut all = Watched::default();
        for file in choices.files() {
            let Some(path) = &mut file.path else { continue };
            *path = base.join(&path);
            let watched = Watched::new(input::files(path)?)?;
            let hashes = || watched.paths().map(hash_of_file).collect::<Result<Vec<_>>>();
            file.hash = Some(Hash::of_value(&remembered(store, "content", &watched, hashes)?));
            all = all.and(&watched);
        }
        // What follows depends on the input's ids too.
        let with_input = self.source.map_or(all.clone(), |source| all.and(&source.watched));
        let question = |what: &'static str, file: &File| (what, file.hash, self.source.map(|source| source.selection));
        let arrange = |file: &mut File, arrangement: Option<Hash>| {
            arrangement.inspect(|arrangement| file.hash = Some(Hash::of_value(&(file.hash, arrangement))));
        };

        if let Some(file @ File { path: Some(_), .. }) = &mut choices.layout.start {
            let find = || self.start(file).map(|start| start.and_then(|(_, join)| arrangement(&join)));
            let found = remembered(store, question("start", file), &with_input, find)?;
            arrange(file, found);
        }
        let (graph, none) = (&mut choices.graph, File::default());
        let Some(file @ File { path: Some(_), .. }) = &mut graph.neighbors else {
            return match graph.distances {
                Some(_) => {
                    Err(invalid!("graph.distances is set, and graph.neighbors is not: give the neighbours' ids too"))
                }
                None => Ok(all),
            };
        };
        let find = || {
            let (given, join) =
                self.neighbors(file, graph.distances.as_ref().unwrap_or(&none))?.expect("it has a path");
            let renumbered = join.key.as_ref().map(|_| given.ids.checked_hash()).transpose()?.map(Hash::from);
            Ok((given.width(), renumbered.map(|ids| Hash::of_value(&(ids, arrangement(&join))))))
        };
        let (width, found): (usize, _) = remembered(store, question("neighbors", file), &with_input, find)?;
        arrange(file, found);
        match (*graph.k.get_or_insert(width.max(1)), file.path.as_deref().unwrap_or(base).display()) {
            (k, path) if k > width => {
                Err(invalid!("graph.k is {k}, but {path} gives each row {width} others: lower it"))
            }
            _ => Ok(all),
        }
    }

    /// Reads what `stage` needs, and says how it met the input.
    pub fn load(&self, stage: Stage, settings: &Settings) -> Result<Loaded> {
        let announce = |file: &File, join: Join| {
            file.path.iter().for_each(|path| self.session.progress.note(&format!("{}: {join}", path.display())));
        };
        let (graph, start, mut loaded) = (&settings.graph, &settings.layout.start, Loaded::default());
        if stage == Stage::Graph
            && let Some((given, join)) = self.neighbors(&graph.neighbors, &graph.distances)?
        {
            announce(&graph.neighbors, join);
            loaded.neighbors = Some(given);
        }
        if stage == Stage::Layout
            && let Some((positions, join)) = self.start(start)?
        {
            announce(start, join);
            loaded.start = Some(positions);
        }
        Ok(loaded)
    }

    fn neighbors(&self, ids: &File, distances: &File) -> Result<Option<(Given, Join)>> {
        let Some((path, source)) = ids.path.as_ref().zip(self.source) else { return Ok(None) };
        let read = input::read_neighbors(source.input()?, path, distances.path.as_deref())?;
        Ok(Some((Given { ids: read.ids, distances: read.distances }, read.join)))
    }

    fn start(&self, file: &File) -> Result<Option<(Matrix<f32>, Join)>> {
        let Some(path) = &file.path else { return Ok(None) };
        let table = Table::open(path, self.session.host_memory())?;
        let points =
            table.points(None, "layout.start needs an array of coordinates, or the columns x, y and perhaps z")?;
        let join = self.source.map(|source| table.join_to(&points, source.input()?)).transpose()?.unwrap_or_default();
        if let missing @ 1.. = join.missing() {
            return Err(table.blame(invalid!(
                "it has no point for {missing} of the input's ids, and layout.start needs one for each"
            )));
        }
        let positions =
            join.rows.as_ref().map_or(points.positions.clone(), |rows| points.positions.take(rows.values()));
        Ok(Some((positions, join)))
    }
}

/// Stands for the order that a join gives a file's rows, unless that is their own.
fn arrangement(join: &Join) -> Option<Hash> {
    join.rows.as_ref().map(|rows| Hash::of(bytemuck::cast_slice(rows.values())))
}

/// What `find` says of some files, which a store need only be told once.
pub(super) fn remembered<T: Serialize + DeserializeOwned>(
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
