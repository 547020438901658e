//! A model as a folder of artifacts, which the `qvis` program reads and writes too.

use std::{path::Path, sync::Mutex};

use serde::Deserialize;

use super::fitted::{History, KEPT, Model};
use crate::{
    Data, Engine,
    artifact::{Centers, Decoded, Kind, check_ancestry, read_unsharded},
    engine::{Lineage, write_artifact},
    error::{Result, invalid},
    files::{Output, WatchedFiles},
    recipe::Hash,
    stage::{Settings, tables::LayoutSettings},
};

impl Model<'_> {
    /// Writes the model's artifacts into `folder`, with the names and the bytes that `qvis run` gives them. The vectors
    /// are not written.
    ///
    /// # Errors
    ///
    /// The folder must be writable.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let (folder, operands) = (folder.as_ref(), &self.data.operands);
        self.engine.install(|| {
            let metas = match &self.history {
                History::Loaded(metas) => metas.clone(),
                History::Fitted(plan) => {
                    let mut lineage = Lineage::new(operands.input_hashes()?, plan.shape);
                    lineage.trace(plan, operands, Kind::Map)?;
                    lineage.into_metas()
                }
            };
            metas.iter().try_for_each(|meta| {
                let output = Output::new(&folder.join(meta.kind.file_name()), &WatchedFiles::default())?;
                write_artifact(&operands.artifacts[&meta.kind], meta, &output)
            })
        })
    }
}

impl Engine {
    /// Opens the model that [`Model::save`] or `qvis run` left in `folder`, beside the `data` that it was fitted to.
    ///
    /// # Errors
    ///
    /// The artifacts must all be there, and must come from this very data.
    pub fn load<'a>(&self, folder: impl AsRef<Path>, data: &Data<'a>) -> Result<Model<'a>> {
        let paths = KEPT.map(|kind| folder.as_ref().join(kind.file_name()));
        let (mut data, mut metas) = (data.clone(), Vec::new());
        self.install(|| {
            for (kind, path) in KEPT.into_iter().zip(&paths) {
                let Decoded { artifact, meta, .. } = read_unsharded(path, kind)?;
                data.operands.insert(artifact);
                metas.push(meta);
            }
            let vectors = Hash::from(data.operands.vectors().checked_hash()?);
            check_ancestry(
                Some((vectors, Path::new("the data"))),
                &Vec::from_iter(metas.iter().zip(paths.iter().map(|path| &**path))),
            )
        })?;
        if let Some(preparation) = data.operands.get::<Centers>().space.preparation.clone() {
            data.operands.insert(preparation);
        }

        let recorded = &metas[0].recipe.settings;
        let layout =
            LayoutSettings::deserialize(recorded).map_err(|error| invalid!("the map is from a newer qvis: {error}"))?;
        let settings = Settings { seed: recorded["seed"].as_u64().unwrap_or_default(), layout, ..Settings::default() };
        Ok(Model { engine: self.clone(), settings, data, history: History::Loaded(metas), placer: Mutex::default() })
    }
}
