//! A finished map in any file, from qvis or another tool, and how its points meet an input's rows.

use std::path::{Path, PathBuf};

use arrow_array::UInt32Array;

use super::dataset::{Dataset, Facts};
use crate::{
    Engine,
    artifact::{
        Decoded, Map, PROVENANCE_KEY, Provenance, {self},
    },
    error::{Result, invalid},
    export::{
        MapRows, {self},
    },
    input::{Columns, MapPoints, TableFile},
    recipe::Hash,
};

/// Which map is meant.
#[derive(Clone)]
pub struct MapChoice {
    pub path: PathBuf,
    /// The map's columns or array, where they are not plain.
    pub coordinates: Option<Vec<String>>,
    /// Whether the user means to use it beside other vectors than it was made from.
    pub other_vectors: bool,
}

pub(super) struct MapFile<'a> {
    choice: &'a MapChoice,
    content: Content,
    /// The points, in the file's order until [`Self::align`] has put them in the input's.
    pub map: MapRows,
    /// Where each of those points is in the file, if they have been moved.
    places: Option<UInt32Array>,
}

enum Content {
    Artifact(Box<Decoded>),
    Table(Box<TableFile>, MapPoints),
}

impl<'a> MapFile<'a> {
    pub fn open(engine: &Engine, choice: &'a MapChoice) -> Result<Self> {
        let path = &choice.path;
        let may_be_artifact = choice.coordinates.is_none() && path.is_file();
        if let Some(file) = may_be_artifact.then(|| artifact::read_if_artifact(path)).transpose()?.flatten() {
            let map = MapRows::new(file.expect(path)?, Provenance::of_artifact(&file.meta));
            return Ok(Self { choice, content: Content::Artifact(file.into()), map, places: None });
        }
        let table = TableFile::open(path, engine.host_memory())?;
        let points = table.points(choice.coordinates.as_deref(), TableFile::NAME_THE_COORDINATES)?;
        // Other columns of a result, such as an earlier map that it carries, are not what qvis made.
        let recorded = table.metadata(PROVENANCE_KEY).filter(|_| table.are_own_axes(&points));
        let provenance = recorded.map(serde_json::from_str::<Provenance>).transpose();
        let provenance =
            provenance.map_err(|error| table.blame(invalid!("it is from a newer qvis, or damaged: {error}")))?;
        let is_subset = provenance.as_ref().is_some_and(|provenance| provenance.is_subset);
        let rows = is_subset.then(|| table.row_numbers("row", &points)).transpose()?.flatten();
        let centers = table.row_numbers("center", &points)?.map(|centers| centers.values().clone());
        let map = MapRows { positions: points.positions.clone(), centers, rows, provenance };
        Ok(Self { choice, content: Content::Table(table.into(), points), map, places: None })
    }

    pub fn path(&self) -> &Path {
        &self.choice.path
    }

    /// The artifact, if the map is one.
    pub fn artifact(&self) -> Option<(&Decoded, &Map)> {
        let Content::Artifact(file) = &self.content else { return None };
        Some((file, file.expect(self.path()).ok()?))
    }

    /// Puts the points in the order of the input's rows. Refuses a map of other vectors, unless that is meant, and then
    /// forgets where the map came from.
    pub fn align(&mut self, engine: &Engine, dataset: &Dataset, facts: &Facts) -> Result<()> {
        let (path, input) = (self.choice.path.display(), dataset.path.display());
        let (points, rows) = (self.map.positions.rows(), facts.shape.rows);
        if let Some(made_from) = self.map.provenance.as_ref().filter(|provenance| provenance.vectors != facts.hash) {
            if !self.choice.other_vectors {
                return Err(invalid!(
                    "{path} and {input} do not belong together: the map was made from {} × {} vectors other than those \
                     there ({}). Give the same input, --vectors and --labels, or say --other-vectors if that is meant",
                    made_from.shape.rows,
                    made_from.shape.dimension,
                    facts.summary
                ));
            }
            // A subset's row numbers still serve another view of the same rows.
            self.map.rows = self.map.rows.take().filter(|_| made_from.shape.rows == rows);
            self.map.provenance = None;
        }

        let is_own = self.map.provenance.is_some();
        let places = match (&self.content, &self.map.rows) {
            (_, Some(own_rows))
                if own_rows.values().iter().all(|&row| (row as usize) < rows) && self.goes_by_row(dataset)? =>
            {
                let mut places = vec![None; rows];
                own_rows.values().iter().zip(0..).for_each(|(&row, place)| places[row as usize] = Some(place));
                Some(UInt32Array::from(places))
            }
            (Content::Table(table, own), _) if !(is_own && table.is_as_written()) => {
                let join = table.join_to(own, dataset.input()?)?;
                engine.note(&format!("{path}: {join}"));
                join.rows
            }
            _ if points == rows => None,
            _ if is_own => {
                return Err(invalid!(
                    "{path} has {points} of the input's {rows} rows, and its format cannot say which: export the subset \
                     as Parquet, Arrow or CSV"
                ));
            }
            _ => {
                return Err(invalid!("{path} has {points} points and the input {rows} rows: a map needs one for each"));
            }
        };
        if let Some(places) = places {
            let (kept, places): (Vec<u32>, Vec<u32>) =
                (0..).zip(&places).filter_map(|(row, place)| Some((row, place?))).unzip();
            self.map = MapRows { rows: (kept.len() < rows).then(|| kept.into()), ..self.map.take(&places) };
            self.places = Some(places.into());
        } else {
            self.map.rows = None;
        }
        Ok(())
    }

    /// Whether a subset meets the input by its row numbers. Beside other vectors, ids are the safer way.
    fn goes_by_row(&self, dataset: &Dataset) -> Result<bool> {
        Ok(self.map.provenance.is_some() || dataset.input()?.id()?.is_none())
    }

    /// The file's further columns, in the order of the points, but for those that `is_replaced` by name.
    pub fn columns(&self, engine: &Engine, is_replaced: impl Fn(&str) -> bool) -> Result<Columns> {
        let Content::Table(table, points) = &self.content else { return Ok(Columns::default()) };
        let is_subset = table.metadata(PROVENANCE_KEY).is_some()
            && table.row_numbers("row", points)?.is_some()
            && self.map.rows.is_some();
        let is_ours = |name: &str| (name == "center" && self.map.centers.is_some()) || (name == "row" && is_subset);
        let mut columns = table.other_columns(points, |name| is_ours(name) || is_replaced(name))?;
        // Their ids are places in this very file, which a result need not keep.
        if let Some(at) = columns.columns.iter().position(export::is_neighbors) {
            columns.columns.remove(at);
            engine.note(&format!("the `neighbors` of {} are left out: --graph adds them", self.path().display()));
        }
        self.places.as_ref().map_or(Ok(columns.clone()), |places| export::take_columns(&columns, places))
    }

    /// Refuses an artifact that the map was not made from or, if it is a graph or anchors, could not have been.
    pub fn check_related(&self, file: &Decoded, path: &Path) -> Result<()> {
        if let Some((own, _)) = self.artifact().filter(|_| self.map.provenance.is_some()) {
            return own.check_made_from(file, [self.path(), path]);
        }
        let Some(provenance) = &self.map.provenance else { return Ok(()) };
        let sources = file.meta.sources();
        let centers = match file.meta.kind {
            artifact::Kind::Graph => provenance.centers,
            artifact::Kind::Centers => Some(Hash::of(&file.bytes)),
            _ => sources.get("centers").copied(),
        };
        if sources.get(artifact::VECTORS) != Some(&provenance.vectors) || centers != provenance.centers {
            return Err(invalid!(
                "{} was not made from {}: give the file that it was",
                self.path().display(),
                path.display()
            ));
        }
        Ok(())
    }
}
