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
    files::{Output, Watched},
    input::MANIFEST,
    recipe::Hash,
};

/// What version 0.1.0 may have written. It kept no list.
const UNLISTED: [&str; 5] = ["map.parquet", "map.png", "map.html", "snapshots.parquet", "scores.json"];

pub struct Manifest {
    path: PathBuf,
    /// The file's text, if there is one.
    text: Option<String>,
    /// All but the list below.
    pub description: Value,
    /// The results that runs have written here, each with its hash if that is known.
    pub written: BTreeMap<String, Option<Hash>>,
}

impl Manifest {
    /// Refuses a folder in which another program has a file of this name.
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
        let description = description.ok_or_else(|| foreign(&path))?;
        let written = BTreeMap::deserialize(&description["written"])
            .unwrap_or_else(|_| UNLISTED.map(|name| (name.into(), None)).into());
        Ok(Self { path, text: String::from_utf8(bytes).ok(), description, written })
    }

    /// Writes the file, unless it says all this already.
    pub fn save(&mut self, inputs: &Watched) -> Result<()> {
        self.description["written"] = json!(self.written);
        let text = format!("{:#}\n", self.description);
        if self.text.as_ref() != Some(&text) {
            Output::new(&self.path, inputs)?.write_bytes(text.as_bytes())?;
            self.text = Some(text);
        }
        Ok(())
    }
}

/// The error for a file that a run would overwrite, and did not write.
pub fn foreign(path: &Path) -> crate::Error {
    invalid!(
        "{} was not put there by a run, and this run would replace it: move it, or choose another output.dir",
        path.display()
    )
}
