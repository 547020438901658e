//! `embed` and `run`: every stage, and then the results.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{options::Invocation, status, summary};
use crate::{
    error::Result,
    pipeline::{
        Goal, Plan, Report, Step, {self},
    },
    stage::Stage,
};

#[derive(Args)]
pub struct Embed {
    /// A file of vectors, a folder of shards or a glob
    input: PathBuf,
    /// The map with the input's other columns, in the format of its extension, or its picture as .png or .html
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Embed {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let applies = |key: &str| !["evaluate.", "place.", "output.scores"].iter().any(|other| key.starts_with(other));
        let plan = Plan::embed(&self.input, qvis.overrides.spec("embed", applies)?, &self.output);
        let store = qvis.named_store();
        let report = pipeline::run(&qvis.session, &plan, store.as_ref(), &Goal::default())?;
        summary::show(qvis, &report, store.as_ref())
    }
}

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
    pub fn plans(&self, qvis: &Invocation) -> Result<Vec<Plan>> {
        qvis.plans(&self.pipeline, &self.variant)
    }
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    sweep: Sweep,
    /// Run only this stage and those that it needs
    #[arg(long, value_name = "STAGE")]
    until: Option<Stage>,
    /// Run this stage even if it is cached; may be repeated
    #[arg(long, value_name = "STAGE")]
    force: Vec<Stage>,
    /// Only say what would run, and why
    #[arg(long)]
    dry_run: bool,
}

impl Run {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let force = self.force.into_iter().map(Step::of).collect();
        let goal = Goal { until: self.until.map(Step::of), force, ..Goal::default() };
        match self.dry_run {
            true => status::show(qvis, &self.sweep, &goal).map(drop),
            false => run_plans(qvis, &self.sweep.pipeline, &self.sweep.plans(qvis)?, &goal),
        }
    }
}

pub fn run_plans(qvis: &Invocation, pipeline: &Path, plans: &[Plan], goal: &Goal) -> Result<()> {
    let store = qvis.store(Some(pipeline));
    if plans.len() > 1 {
        pipeline::check_plans(&qvis.session, plans, &store)?;
    }
    let (mut all, mut goal) = (Report::default(), goal.clone());
    for plan in plans {
        let report = pipeline::run(&qvis.session, plan, Some(&store), &goal)?;
        goal.fresh.extend(report.stages.iter().filter(|stage| stage.ran).filter_map(|stage| stage.hash));
        all.stages.extend(report.stages);
        all.results.extend(report.results);
    }
    summary::show(qvis, &all, Some(&store))
}
