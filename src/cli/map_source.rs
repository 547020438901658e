//! The arguments by which `export`, `evaluate` and `place` find a finished map and its input.

use std::path::{Path, PathBuf};

use clap::Args;

use super::options::Invocation;
use crate::{
    commands::{MapChoice, MapOrigin},
    error::{Result, invalid},
    settings::Job,
};

/// The rows that were mapped.
#[derive(Args)]
pub struct MapSource {
    /// The file that the map was made from
    #[arg(long, value_name = "FILE", conflicts_with = "pipeline")]
    pub input: Option<PathBuf>,
    /// Take the input, the settings and the map from this pipeline
    #[arg(long, value_name = "FILE")]
    pipeline: Option<PathBuf>,
    /// The pipeline's variant to follow
    #[arg(long, value_name = "NAME", requires = "pipeline")]
    variant: Option<String>,
    /// The map's two or three columns, or its array. Default: x, y and perhaps z, or else its only such numbers
    #[arg(long, alias = "axes", value_name = "A,B", value_delimiter = ',', requires = "map")]
    coordinates: Option<Vec<String>>,
    /// Use the map although it was made from other vectors, such as another embedding of the same rows
    #[arg(long, requires = "map")]
    other_vectors: bool,
}

impl MapSource {
    pub fn is_given(&self) -> bool {
        self.input.is_some() || self.pipeline.is_some()
    }

    pub fn map(&self, path: PathBuf) -> MapChoice {
        MapChoice { path, coordinates: self.coordinates.clone(), other_vectors: self.other_vectors }
    }

    /// Returns the map's files and the job that it came from. Without a `map`, it is the pipeline's own, from the
    /// store.
    pub fn origin(&self, qvis: &Invocation, command: &str, map: Option<PathBuf>) -> Result<MapOrigin> {
        let job = match &self.pipeline {
            Some(pipeline) => qvis.jobs(pipeline, self.variant.as_slice())?.swap_remove(0),
            None => {
                let applies =
                    |key: &str| ["input", "seed", command].contains(&key.split('.').next().unwrap_or_default());
                let input = self.input.as_ref();
                let input =
                    input.ok_or_else(|| invalid!("name the rows that were mapped, with --input or --pipeline"))?;
                // Each command writes its own output, so the job needs none.
                Job::embed(input, qvis.overrides.spec(command, applies)?, Path::new(""))
            }
        };
        match map {
            Some(map) => Ok(MapOrigin { job, map: self.map(map), centers: None, graph: None }),
            None => {
                let with_graph = command == "evaluate";
                MapOrigin::of_pipeline(&qvis.engine, job, &qvis.store(self.pipeline.as_deref()), with_graph)
            }
        }
    }
}
