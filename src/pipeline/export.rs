//! A finished map as a table for the user: with its input's columns, its neighbours, or in part.

use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;

use super::{
    MapChoice, Origin, Plan, Session,
    kinship::{check_kinship, read_whole},
    map_file::MapFile,
};
use crate::{
    artifact::{Decoded, Kind, Provenance},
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
};

pub struct Export {
    pub map: MapChoice,
    /// The input that the map was made from, unless the map is only to be converted.
    pub plan: Option<Plan>,
    pub graph: Option<PathBuf>,
    pub anchors: Option<PathBuf>,
    pub region: Option<Region>,
    pub snapshots: bool,
    pub format: Format,
}

impl Export {
    /// Every file that the result must not overwrite.
    pub fn inputs(&self, session: &Session) -> Result<Watched> {
        let others = Watched::new(self.graph.iter().chain(&self.anchors).cloned())?;
        Ok(others.and(&match self.origin() {
            Some(origin) => origin.source(session)?.1,
            None => Watched::new(input::files(&self.map.path)?)?,
        }))
    }

    pub fn table(&self, session: &Session) -> Result<RecordBatch> {
        let mut file = session.timeline.time("load", || MapFile::open(session, &self.map))?;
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
                self.columns_beside(session, &origin, &mut file).map(|(columns, hash)| (columns, Some(hash)))?
            }
            None => (file.columns(session, |_| false)?, None),
        };
        let related = |path: &Path, kind: Kind| -> Result<Decoded> {
            let related = read_whole(path, kind)?;
            file.check_related(&related, path)?;
            let input = vectors.zip(self.plan.as_ref().map(|plan| &*plan.input));
            check_kinship(input, &[(&related.meta, path)])?;
            if file.map.provenance.is_none() && (kind == Kind::Anchors || input.is_none()) {
                let (map, path) = (file.path().display(), path.display());
                return Err(invalid!(
                    "nothing shows that {map} was made from {path}: give the result of `qvis layout`"
                ));
            }
            Ok(related)
        };
        if let Some(path) = &self.anchors {
            return export::anchors(related(path, Kind::Anchors)?.table(path)?, &file.map, &columns);
        }
        let graph = self.graph.as_deref().map(|path| related(path, Kind::Graph)?.table(path).cloned()).transpose()?;
        let id = self.plan.as_ref().and_then(|plan| plan.spec.input.selection.id.clone());
        let provenance = file.map.provenance.clone().map(|known| Provenance { id: id.or(known.id.clone()), ..known });
        let map = MapRows { provenance, ..file.map.clone() };
        let (map, columns) = match &self.region {
            Some(region) => export::within(&map, &columns, region)?,
            None => (map, columns),
        };
        export::join(&map, &columns, graph.as_ref())
    }

    fn origin(&self) -> Option<Origin> {
        Some(Origin { plan: self.plan.clone()?, map: self.map.clone(), centers: None, graph: None })
    }

    /// Aligns the map with the input, and gives the input's columns and the hash of its vectors. The map's own further
    /// columns follow, unless the input has them too or the user has chosen the columns.
    fn columns_beside(&self, session: &Session, origin: &Origin, file: &mut MapFile) -> Result<(Columns, Hash)> {
        let (mut source, _) = origin.source(session)?;
        let facts = source.examine()?;
        file.align(session, &source, &facts)?;
        source.take_vectors();
        let is_used = self.format.holds_columns() && self.anchors.is_none();
        let mut columns = source.columns((!is_used).then_some(&[]))?;
        if let Some(rows) = &file.map.rows {
            columns = export::take_columns(&columns, rows)?;
        }
        if source.selection.carry.is_none() {
            let names = std::collections::HashSet::<_>::from_iter(source.input()?.describe().carried);
            let own = file.columns(session, |name| names.contains(name))?;
            columns.columns.extend(own.columns);
            columns.labels = columns.labels.or(own.labels);
        }
        Ok((columns, facts.hash))
    }
}
