//! `embed` and `run`: every stage, and then the results.

use std::path::PathBuf;

use clap::Args;

use super::{options::Invocation, stage, status, summary, sweep::Sweep};
use crate::{
    artifact::Kind,
    commands::{self, Goal},
    error::Result,
    settings::Job,
};

#[derive(Args)]
pub struct Embed {
    /// A file of vectors, a folder of shards or a glob
    input: PathBuf,
    /// The map with the input's other columns, such as map.parquet or map.csv, or its picture as .png or .html
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Embed {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let applies = |key: &str| {
            !["evaluate.", "place.", "output.scores", "output.pictures"].iter().any(|other| key.starts_with(other))
        };
        let job = Job::embed(&self.input, qvis.overrides.spec("embed", applies)?, &self.output);
        let store = qvis.named_store();
        let (report, _) = commands::run(&qvis.engine, &job, store.as_ref(), &Goal::default())?;
        summary::show(qvis, &report, store.as_ref())
    }
}

#[derive(Args)]
pub struct RunCommand {
    #[command(flatten)]
    sweep: Sweep,
    /// Run only this stage and those that it needs
    #[arg(long, value_name = "STAGE", value_parser = stage::by_name())]
    until: Option<Kind>,
    /// Run this stage even if it is cached; may be repeated
    #[arg(long, value_name = "STAGE", value_parser = stage::by_name())]
    force: Vec<Kind>,
    /// Only say what would run, and why
    #[arg(long)]
    dry_run: bool,
}

impl RunCommand {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let goal = Goal { until: self.until, force: self.force, ..Goal::default() };
        if self.dry_run {
            status::show(qvis, &self.sweep, &goal)?;
            return Ok(());
        }
        let store = qvis.store(Some(&self.sweep.pipeline));
        let report = commands::run_sweep(&qvis.engine, &self.sweep.jobs(qvis)?, &store, &goal)?;
        summary::show(qvis, &report, Some(&store))
    }
}
