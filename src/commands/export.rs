//! `export`: a finished map as a table for the user, joined with its input's columns or its neighbours.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use arrow_array::RecordBatch;

use super::{
    finished_map::MapOrigin,
    map_file::{MapChoice, MapFile},
};
use crate::{
    Engine,
    artifact::{Decoded, Kind, Provenance, check_ancestry, read_unsharded},
    error::{Result, invalid},
    export::{self, Format, MapRows},
    files::WatchedFiles,
    input::{self, Columns},
    recipe::Hash,
    region::Region,
    settings::Job,
    timing::timed,
};

pub struct ExportRequest {
    pub map: MapChoice,
    /// This names the input that the map was made from. Without it the map is only converted.
    pub job: Option<Job>,
    pub graph: Option<PathBuf>,
    pub anchors: Option<PathBuf>,
    pub region: Option<Region>,
    pub snapshots: bool,
    pub format: Format,
}

impl ExportRequest {
    /// Returns every file that is read, none of which the result may overwrite.
    pub fn inputs(&self, engine: &Engine) -> Result<WatchedFiles> {
        let others = WatchedFiles::new(self.graph.iter().chain(&self.anchors).cloned())?;
        let map_and_input = match self.origin() {
            Some(origin) => {
                let (_, files) = origin.dataset(engine)?;
                files
            }
            None => WatchedFiles::new(input::files(&self.map.path)?)?,
        };
        Ok(others.and(&map_and_input))
    }

    /// Builds the table to export, which holds the snapshots, the anchors or the points.
    pub fn table(&self, engine: &Engine) -> Result<RecordBatch> {
        let mut file = timed("load", || MapFile::open(engine, &self.map))?;
        if self.snapshots {
            let Some(artifact) = file.artifact() else {
                let path = file.path().display();
                return Err(invalid!("{path} is a result, which holds no snapshots: give the result of `qvis layout`"));
            };
            return export::snapshots(artifact.expect(file.path())?);
        }
        let (columns, vectors_hash) = match self.origin() {
            Some(origin) => {
                let (columns, hash) = self.join_input(engine, &origin, &mut file)?;
                (columns, Some(hash))
            }
            None => (file.columns(engine, |_| false)?, None),
        };
        let read_related = |path: &Path, kind: Kind| -> Result<Decoded> {
            let related = read_unsharded(path, kind)?;
            file.check_related(&related, path)?;
            let input = vectors_hash.zip(self.job.as_ref().map(|job| &*job.input));
            check_ancestry(input, &[(&related.meta, path)])?;
            // A map without provenance can be tied to a graph through the input, but nothing ties it to any anchors.
            if file.map.provenance.is_none() && (kind == Kind::Anchors || input.is_none()) {
                let (map, path) = (file.path().display(), path.display());
                return Err(invalid!(
                    "nothing shows that {map} was made from {path}: give the result of `qvis layout`"
                ));
            }
            Ok(related)
        };
        if let Some(path) = &self.anchors {
            return export::anchors(read_related(path, Kind::Anchors)?.expect(path)?, &file.map, &columns);
        }
        let graph = match &self.graph {
            Some(path) => Some(read_related(path, Kind::Graph)?.expect(path).cloned()?),
            None => None,
        };
        let id = self.job.as_ref().and_then(|job| job.spec.selection.id.clone());
        let provenance = file.map.provenance.clone().map(|known| Provenance { id: id.or(known.id.clone()), ..known });
        let map = MapRows { provenance, ..file.map.clone() };
        let (map, columns) = match &self.region {
            Some(region) => export::within(&map, &columns, region)?,
            None => (map, columns),
        };
        export::join(&map, &columns, graph.as_ref())
    }

    fn origin(&self) -> Option<MapOrigin> {
        Some(MapOrigin { job: self.job.clone()?, map: self.map.clone(), centers: None, graph: None })
    }

    /// Aligns the map with the input, and returns the input's columns and the hash of its vectors. The other columns of
    /// the map's own file follow, except those that the input has too. They are left out if the user has chosen the
    /// columns.
    fn join_input(&self, engine: &Engine, origin: &MapOrigin, file: &mut MapFile) -> Result<(Columns, Hash)> {
        let (dataset, _) = origin.dataset(engine)?;
        let facts = dataset.examine()?;
        file.align(engine, &dataset, &facts)?;
        dataset.free_vectors();
        let needs_carried = self.format.holds_columns() && self.anchors.is_none();
        let mut columns = dataset.columns(if needs_carried { None } else { Some(&[]) }, 0)?;
        if let Some(rows) = &file.map.rows {
            columns = export::take_columns(&columns, rows)?;
        }
        if dataset.selection.carry.is_none() {
            let names = HashSet::<_>::from_iter(dataset.input()?.describe().carried);
            let of_map = file.columns(engine, |name| names.contains(name))?;
            columns.columns.extend(of_map.columns);
            columns.labels = columns.labels.or(of_map.labels);
        }
        Ok((columns, facts.hash))
    }
}
