//! Reads a finished map from any file, from qvis or another tool, and matches its points to an input's rows.

use std::path::{Path, PathBuf};

use arrow_array::UInt32Array;

use super::dataset::{Dataset, InputFacts};
use crate::{
    Engine,
    artifact::{self, Decoded, Kind, PROVENANCE_KEY, Provenance},
    error::{Result, invalid},
    export::{self, MapRows},
    input::{Columns, MapPoints, TableFile},
    recipe::Hash,
};

/// The user's choice of a map.
#[derive(Clone)]
pub struct MapChoice {
    pub path: PathBuf,
    /// These name the columns or the array of the coordinates, for a file in which qvis cannot tell.
    pub coordinates: Option<Vec<String>>,
    /// This is true if the user means to use the map with other vectors than it was made from.
    pub other_vectors: bool,
}

pub(super) struct MapFile<'a> {
    choice: &'a MapChoice,
    content: MapContent,
    /// The points are in the file's order until [`Self::align`] has put them in the input's.
    pub map: MapRows,
    /// If the points have been reordered, this has the row of the file for each of them.
    file_rows: Option<UInt32Array>,
}

enum MapContent {
    Artifact(Box<Decoded>),
    Table(Box<TableFile>, MapPoints),
}

impl<'a> MapFile<'a> {
    pub fn open(engine: &Engine, choice: &'a MapChoice) -> Result<Self> {
        let path = &choice.path;
        let may_be_artifact = choice.coordinates.is_none() && path.is_file();
        if may_be_artifact && let Some(file) = artifact::read_if_artifact(path)? {
            let map = MapRows::new(file.expect(path)?, Provenance::of_artifact(&file.meta));
            return Ok(Self { choice, content: MapContent::Artifact(file.into()), map, file_rows: None });
        }
        let table = TableFile::open(path, engine.host_memory())?;
        let points = table.points(choice.coordinates.as_deref(), TableFile::NAME_THE_COORDINATES)?;
        // The provenance describes only the file's first columns, and not others, such as an earlier map that it
        // carries.
        let recorded = table.metadata(PROVENANCE_KEY).filter(|_| table.are_own_axes(&points));
        let provenance = recorded.map(serde_json::from_str::<Provenance>).transpose();
        let provenance =
            provenance.map_err(|error| table.blame(invalid!("it is from a newer qvis, or damaged: {error}")))?;
        let is_subset = provenance.as_ref().is_some_and(|provenance| provenance.is_subset);
        let rows = if is_subset { table.row_numbers("row", &points)? } else { None };
        let centers = table.row_numbers("center", &points)?.map(|centers| centers.values().clone());
        let map = MapRows { positions: points.positions.clone(), centers, rows, provenance };
        Ok(Self { choice, content: MapContent::Table(table.into(), points), map, file_rows: None })
    }

    pub fn path(&self) -> &Path {
        &self.choice.path
    }

    /// Returns the decoded file, if it is the artifact that `layout` wrote.
    pub fn artifact(&self) -> Option<&Decoded> {
        match &self.content {
            MapContent::Artifact(file) => Some(file),
            MapContent::Table(..) => None,
        }
    }

    /// Returns that artifact, unless [`Self::align`] has dropped its provenance, after which its lineage does not
    /// count.
    pub fn trusted_artifact(&self) -> Option<&Decoded> {
        self.artifact().filter(|_| self.map.provenance.is_some())
    }

    /// Puts the points in the order of the input's rows. A map of other vectors is refused unless the user has allowed
    /// it, and in that case its provenance is dropped.
    pub fn align(&mut self, engine: &Engine, dataset: &Dataset, facts: &InputFacts) -> Result<()> {
        let (path, input) = (self.choice.path.display(), dataset.path.display());
        let points = self.map.positions.rows();
        let rows = facts.shape.rows;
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
            // A subset's row numbers still hold for other vectors of the same rows.
            self.map.rows = self.map.rows.take().filter(|_| made_from.shape.rows == rows);
            self.map.provenance = None;
        }

        let has_provenance = self.map.provenance.is_some();
        // For each row of the input this finds the file's row, if it has one. `None` means that the orders agree.
        let file_rows = match (&self.content, &self.map.rows) {
            (_, Some(subset))
                if subset.values().iter().all(|&row| (row as usize) < rows) && self.joins_by_row_number(dataset)? =>
            {
                let mut file_rows = vec![None; rows];
                for (&row, file_row) in subset.values().iter().zip(0..) {
                    file_rows[row as usize] = Some(file_row);
                }
                Some(UInt32Array::from(file_rows))
            }
            (MapContent::Table(table, table_points), _) if !(has_provenance && table.is_as_written()) => {
                let join = table.join_to(table_points, dataset.input()?)?;
                engine.note(&format!("{path}: {join}"));
                join.rows
            }
            _ if points == rows => None,
            _ if has_provenance => {
                return Err(invalid!(
                    "{path} has {points} of the input's {rows} rows, and its format cannot say which: export the \
                     subset as Parquet, Arrow or CSV"
                ));
            }
            _ => {
                return Err(invalid!("{path} has {points} points and the input {rows} rows: a map needs one for each"));
            }
        };
        if let Some(file_rows) = file_rows {
            let (kept, file_rows): (Vec<u32>, Vec<u32>) =
                (0..).zip(&file_rows).filter_map(|(row, file_row)| Some((row, file_row?))).unzip();
            self.map = MapRows { rows: (kept.len() < rows).then(|| kept.into()), ..self.map.take(&file_rows) };
            self.file_rows = Some(file_rows.into());
        } else {
            self.map.rows = None;
        }
        Ok(())
    }

    /// Returns whether a subset is joined to the input by its row numbers. With other vectors, ids are safer if the
    /// input has them.
    fn joins_by_row_number(&self, dataset: &Dataset) -> Result<bool> {
        Ok(self.map.provenance.is_some() || dataset.input()?.id()?.is_none())
    }

    /// Returns the file's other columns in the order of the points. It leaves out those whose names `is_replaced`
    /// accepts, and the `center` and `row` that qvis writes itself.
    pub fn columns(&self, engine: &Engine, is_replaced: impl Fn(&str) -> bool) -> Result<Columns> {
        let MapContent::Table(table, points) = &self.content else { return Ok(Columns::default()) };
        let is_subset = table.metadata(PROVENANCE_KEY).is_some()
            && table.row_numbers("row", points)?.is_some()
            && self.map.rows.is_some();
        let is_ours = |name: &str| (name == "center" && self.map.centers.is_some()) || (name == "row" && is_subset);
        let mut columns = table.other_columns(points, |name| is_ours(name) || is_replaced(name))?;
        // The ids of neighbours are row numbers of this very file, and a result may reorder or drop rows.
        if let Some(at) = columns.columns.iter().position(export::is_neighbors) {
            columns.columns.remove(at);
            engine.note(&format!("the `neighbors` of {} are left out: --graph adds them", self.path().display()));
        }
        match &self.file_rows {
            Some(file_rows) => export::take_columns(&columns, file_rows),
            None => Ok(columns),
        }
    }

    /// Refuses an artifact that the map was not made from. An exported map records only the hashes of its vectors and
    /// centers, so any anchors of those centers pass, and so does any graph of those vectors.
    pub fn check_related(&self, file: &Decoded, path: &Path) -> Result<()> {
        let Some(provenance) = &self.map.provenance else { return Ok(()) };
        let is_related = match self.artifact() {
            Some(map) => map.is_made_from(file),
            None => {
                let sources = file.meta.sources();
                let has_same_centers = match file.meta.kind {
                    Kind::Graph => true,
                    Kind::Centers => provenance.centers == Some(Hash::of(&file.bytes)),
                    _ => provenance.centers.as_ref() == sources.get(Kind::Centers.name()),
                };
                has_same_centers && sources.get(artifact::VECTORS) == Some(&provenance.vectors)
            }
        };
        if !is_related {
            let (map, path) = (self.path().display(), path.display());
            return Err(invalid!("{map} was not made from {path}: give the file that it was"));
        }
        Ok(())
    }
}
