//! A finished map as a table for the user: with its input's columns, its neighbours, or in part.

use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;

use super::{MapChoice, Origin, map_file::MapFile};
use crate::{
    Engine,
    artifact::{Decoded, Kind, Provenance, check_ancestry, read_whole},
    error::{Result, invalid},
    export::{
        Format, MapRows, {self},
    },
    files::Watched,
    input::{
        Columns, {self},
    },
    recipe::Hash,
    region::Region,
    settings::Job,
    timing::timed,
};

pub struct Export {
    pub map: MapChoice,
    /// The input that the map was made from, unless the map is only to be converted.
    pub job: Option<Job>,
    pub graph: Option<PathBuf>,
    pub anchors: Option<PathBuf>,
    pub region: Option<Region>,
    pub snapshots: bool,
    pub format: Format,
}

impl Export {
    /// Every file that the result must not overwrite.
    pub fn inputs(&self, engine: &Engine) -> Result<Watched> {
        let others = Watched::new(self.graph.iter().chain(&self.anchors).cloned())?;
        Ok(others.and(&match self.origin() {
            Some(origin) => origin.dataset(engine)?.1,
            None => Watched::new(input::files(&self.map.path)?)?,
        }))
    }

    pub fn table(&self, engine: &Engine) -> Result<RecordBatch> {
        let mut file = timed("load", || MapFile::open(engine, &self.map))?;
        if self.snapshots {
            let result = || {
                invalid!(
                    "{} is a result, which holds no snapshots: give the result of `qvis layout`",
                    file.path().display()
                )
            };
            return export::snapshots(file.artifact().ok_or_else(result)?.1);
        }
        let (columns, vectors) = match self.origin() {
            Some(origin) => {
                self.columns_beside(engine, &origin, &mut file).map(|(columns, hash)| (columns, Some(hash)))?
            }
            None => (file.columns(engine, |_| false)?, None),
        };
        let related = |path: &Path, kind: Kind| -> Result<Decoded> {
            let related = read_whole(path, kind)?;
            file.check_related(&related, path)?;
            let input = vectors.zip(self.job.as_ref().map(|job| &*job.input));
            check_ancestry(input, &[(&related.meta, path)])?;
            if file.map.provenance.is_none() && (kind == Kind::Anchors || input.is_none()) {
                let (map, path) = (file.path().display(), path.display());
                return Err(invalid!(
                    "nothing shows that {map} was made from {path}: give the result of `qvis layout`"
                ));
            }
            Ok(related)
        };
        if let Some(path) = &self.anchors {
            return export::anchors(related(path, Kind::Anchors)?.expect(path)?, &file.map, &columns);
        }
        let graph = self.graph.as_deref().map(|path| related(path, Kind::Graph)?.expect(path).cloned()).transpose()?;
        let id = self.job.as_ref().and_then(|job| job.spec.selection.id.clone());
        let provenance = file.map.provenance.clone().map(|known| Provenance { id: id.or(known.id.clone()), ..known });
        let map = MapRows { provenance, ..file.map.clone() };
        let (map, columns) = match &self.region {
            Some(region) => export::within(&map, &columns, region)?,
            None => (map, columns),
        };
        export::join(&map, &columns, graph.as_ref())
    }

    fn origin(&self) -> Option<Origin> {
        Some(Origin { job: self.job.clone()?, map: self.map.clone(), centers: None, graph: None })
    }

    /// Aligns the map with the input, and gives the input's columns and the hash of its vectors. The map's own further
    /// columns follow, unless the input has them too or the user has chosen the columns.
    fn columns_beside(&self, engine: &Engine, origin: &Origin, file: &mut MapFile) -> Result<(Columns, Hash)> {
        let (dataset, _) = origin.dataset(engine)?;
        let facts = dataset.examine()?;
        file.align(engine, &dataset, &facts)?;
        dataset.free_vectors();
        let is_used = self.format.holds_columns() && self.anchors.is_none();
        let mut columns = dataset.columns((!is_used).then_some(&[]), 0)?;
        if let Some(rows) = &file.map.rows {
            columns = export::take_columns(&columns, rows)?;
        }
        if dataset.selection.carry.is_none() {
            let names = std::collections::HashSet::<_>::from_iter(dataset.input()?.describe().carried);
            let own = file.columns(engine, |name| names.contains(name))?;
            columns.columns.extend(own.columns);
            columns.labels = columns.labels.or(own.labels);
        }
        Ok((columns, facts.hash))
    }
}
