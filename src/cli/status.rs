//! `status` and `run --dry-run`: what would run, and why.

use std::collections::BTreeSet;

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{options::Invocation, sweep::Sweep};
use crate::{
    commands::{Goal, forecast},
    engine::StageState,
    error::{Result, failed},
    recipe::Hash,
};

#[derive(Args)]
pub struct StatusCommand {
    #[command(flatten)]
    sweep: Sweep,
    /// Exit with status 1 if anything would run
    #[arg(long)]
    check: bool,
}

#[derive(Serialize)]
struct StatusLine {
    variant: Option<String>,
    stage: &'static str,
    would_run: bool,
    reason: String,
    hash: Option<Hash>,
}

impl StatusCommand {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let is_up_to_date = show(qvis, &self.sweep, &Goal::default())?;
        if self.check && !is_up_to_date {
            return Err(failed!("{} is not up to date", self.sweep.pipeline.display()));
        }
        Ok(())
    }
}

/// Prints a line for each stage of each job, and returns whether everything is up to date.
pub fn show(qvis: &Invocation, sweep: &Sweep, goal: &Goal) -> Result<bool> {
    let store = qvis.store(Some(&sweep.pipeline));
    let mut lines = Vec::new();
    // A task that several variants share would run only for the first of them.
    let mut planned = BTreeSet::new();
    for job in sweep.jobs(qvis)? {
        let forecast = forecast(&qvis.engine, &job, &store, goal)?;
        let line = |stage, would_run, reason, hash| StatusLine {
            variant: job.variant.clone(),
            stage,
            would_run,
            reason,
            hash,
        };
        for task in forecast.stages {
            let name = task.stage.name;
            lines.push(match task.state {
                StageState::Cached(record) => {
                    line(name, false, format!("made on {}", record.device), Some(record.output))
                }
                StageState::Collected(record) => {
                    line(name, false, "collected, and not needed".into(), Some(record.output))
                }
                StageState::Due(reason) if !planned.contains(&task.identity) => line(name, true, reason, None),
                StageState::Due(_) | StageState::Ran => line(name, false, "shared with the above".into(), None),
            });
            planned.insert(task.identity);
        }
        if goal.until.is_none() {
            lines.push(line("export", forecast.export.is_some(), forecast.export.unwrap_or("up to date".into()), None));
        }
    }
    let up_to_date = !lines.iter().any(|line| line.would_run);
    qvis.print_result(&json!({ "up_to_date": up_to_date, "stages": lines }), || {
        let text = |StatusLine { variant, stage, would_run, reason, .. }: &StatusLine| {
            let variant = variant.as_ref().map_or(String::new(), |variant| format!("{variant}/"));
            format!("{:9}  {variant}{stage}: {reason}\n", if *would_run { "would run" } else { "cached" })
        };
        lines.iter().map(text).collect()
    })?;
    Ok(up_to_date)
}
