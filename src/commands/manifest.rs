//! The file that describes a folder of results, and says which of the files there a run has written.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    error::{IoContext, Result, invalid},
    files::{Output, WatchedFiles},
    input::MANIFEST,
    recipe::Hash,
};

/// A manifest from release 0.1.0 has no list of written files, so it is taken to own all of these.
const UNLISTED: [&str; 5] = ["map.parquet", "map.png", "map.html", "snapshots.parquet", "scores.json"];

pub struct Manifest {
    path: PathBuf,
    /// This is the file's present text, or `None` if there is no file yet.
    text: Option<String>,
    /// This is the file's JSON. [`Self::save`] sets its key `written` from the field below.
    pub description: Value,
    /// This names the results that runs have written here, each with its hash if that is known.
    pub written: BTreeMap<String, Option<Hash>>,
}

impl Manifest {
    /// Reads a folder's manifest, or starts an empty one. Refuses a file of this name that another program wrote.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let bytes = match fs::read(&path) {
            Err(error) if [io::ErrorKind::NotFound, io::ErrorKind::NotADirectory].contains(&error.kind()) => {
                let description = json!({ "qvis": env!("CARGO_PKG_VERSION") });
                return Ok(Self { path, text: None, description, written: BTreeMap::new() });
            }
            bytes => bytes.reading(&path)?,
        };
        let description = serde_json::from_slice::<Value>(&bytes).ok().filter(|manifest| manifest["qvis"].is_string());
        let description = description.ok_or_else(|| foreign_file_error(&path))?;
        let written = BTreeMap::deserialize(&description["written"])
            .unwrap_or_else(|_| UNLISTED.map(|name| (name.into(), None)).into());
        Ok(Self { path, text: String::from_utf8(bytes).ok(), description, written })
    }

    /// Writes the file, unless it says all this already.
    pub fn save(&mut self, inputs: &WatchedFiles) -> Result<()> {
        self.description["written"] = json!(self.written);
        let text = format!("{:#}\n", self.description);
        if self.text.as_ref() != Some(&text) {
            Output::new(&self.path, inputs)?.write_bytes(text.as_bytes())?;
            self.text = Some(text);
        }
        Ok(())
    }
}

/// Returns the error for a file that this run would overwrite, and that no run has written.
pub fn foreign_file_error(path: &Path) -> crate::Error {
    invalid!(
        "{} was not put there by a run, and this run would replace it: move it, or choose another output.dir",
        path.display()
    )
}
