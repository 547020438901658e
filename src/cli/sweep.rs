//! The arguments that choose among the jobs of a pipeline file.

use std::path::PathBuf;

use clap::Args;

use super::options::Invocation;
use crate::{error::Result, settings::Job};

/// A pipeline file, or some of its variants.
#[derive(Args)]
pub struct Sweep {
    /// The pipeline file
    #[arg(default_value = "pipeline.toml")]
    pub pipeline: PathBuf,
    /// Only this variant; may be repeated. Default: the pipeline itself and every variant
    #[arg(long, value_name = "NAME")]
    variant: Vec<String>,
}

impl Sweep {
    pub fn jobs(&self, qvis: &Invocation) -> Result<Vec<Job>> {
        qvis.jobs(&self.pipeline, &self.variant)
    }
}
