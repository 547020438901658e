//! All that a pipeline file can say: the stages' settings, and the files to read and write.

use std::{path::PathBuf, sync::LazyLock};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    error::{Result, invalid},
    input::Selection,
    schema::{Form, Key, table},
    stage::Settings,
};

/// The schema of a pipeline file. Its keys are in the order in which `init` and the reference page list them.
pub static PIPELINE: LazyLock<Form> = LazyLock::new(|| {
    let settings = Settings::form();
    let (seed, stages) = settings.keys().split_at(1);
    let first = [InputFile::key("input"), Selection::key("input")];
    let last = [NeighborFiles::key("graph"), StartFile::key("layout"), OutputSettings::key("output")];
    let mut form = Form::Table(Vec::new());
    // A table that comes twice, such as `input`, gets the keys of both.
    for key in [seed, &first, stages, &last].concat() {
        form.merge(key);
    }
    let about = "Each `[variants.NAME]` overrides any of the keys above, and has its own folder of results.";
    form.merge(Key::new("variants", about, Form::NamedTables(form.clone().into())));
    form
});

table! {
    /// The vectors, and how they are compared.
    InputFile {
        /// A file, a folder of shards or a glob, relative to the pipeline file. It is required.
        path: PathBuf;
    }
}

table! {
    NeighborFiles {
        /// Takes the neighbours from this file, in place of a search. It is a table with `neighbors` and `distances`,
        /// or an array of ids. k is then all that it holds, unless it is set. Default: none.
        neighbors: PathBuf;
        /// The distances to those neighbours, if they are in a file of their own. Default: none.
        distances: PathBuf;
    }
}

table! {
    StartFile {
        /// Starts from the coordinates in this file, which has a point for each row. It is an array, or a table with x,
        /// y and perhaps z, such as an earlier map. Default: none.
        start: PathBuf;
    }
}

table! {
    /// What a run leaves for you.
    OutputSettings {
        /// The folder of results, relative to the pipeline file. Default: `out/` and that file's name.
        dir: PathBuf;
        /// Whether `run` scores the map, and writes scores.json.
        scores: bool = true;
        /// Whether `run` draws map.png and map.html.
        pictures: bool = true;
        /// The carried columns that map.html holds, which anyone who gets the page can read. Default: only the labels.
        page_columns: Vec<String>;
    }
}

/// The keys of one job. A table of the file may be split over several fields, since `settings` names no files.
#[derive(Clone, Debug, Default)]
pub struct JobSpec {
    pub settings: Settings,
    pub input: InputFile,
    pub selection: Selection,
    pub graph: NeighborFiles,
    pub layout: StartFile,
    pub output: OutputSettings,
}

impl JobSpec {
    /// Reads a tree that conforms to [`PIPELINE`].
    pub(super) fn from_tree(tree: &Value) -> Result<Self> {
        Ok(Self {
            settings: read_keys(tree)?,
            input: read_keys(&tree["input"])?,
            selection: read_keys(&tree["input"])?,
            graph: read_keys(&tree["graph"])?,
            layout: read_keys(&tree["layout"])?,
            output: read_keys(&tree["output"])?,
        })
    }

    /// Returns the files of precomputed neighbours and of starting coordinates that the settings name.
    pub fn side_files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.graph.neighbors, &self.graph.distances, &self.layout.start].into_iter().flatten()
    }

    pub fn page_columns(&self) -> &[String] {
        self.output.page_columns.as_deref().unwrap_or_default()
    }
}

/// Reads those keys of a table that `T` has. A missing table gives the default.
fn read_keys<T: Default + DeserializeOwned>(table: &Value) -> Result<T> {
    Ok(serde_json::from_value::<Option<T>>(table.clone()).map_err(|error| invalid!("{error}"))?.unwrap_or_default())
}
