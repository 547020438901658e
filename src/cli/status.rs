//! `status` and `run --dry-run`: what would run, and why.

use std::collections::BTreeSet;

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{options::Invocation, run::Sweep};
use crate::{
    error::{Result, failed},
    pipeline::{EVALUATE, Goal, State, forecast},
    recipe::Hash,
};

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    sweep: Sweep,
    /// Exit with status 1 if anything would run
    #[arg(long)]
    check: bool,
}

#[derive(Serialize)]
struct Line {
    variant: Option<String>,
    stage: &'static str,
    would_run: bool,
    reason: String,
    hash: Option<Hash>,
}

impl Status {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        match show(qvis, &self.sweep, &Goal::default())? {
            false if self.check => Err(failed!("{} is not up to date", self.sweep.pipeline.display())),
            _ => Ok(()),
        }
    }
}

/// Returns whether all is up to date.
pub fn show(qvis: &Invocation, sweep: &Sweep, goal: &Goal) -> Result<bool> {
    let store = qvis.store(Some(&sweep.pipeline));
    let (mut lines, mut planned) = (Vec::new(), BTreeSet::new());
    for plan in sweep.plans(qvis)? {
        let forecast = forecast(&qvis.session, &plan, &store, goal)?;
        let line =
            |stage, would_run, reason, hash| Line { variant: plan.variant.clone(), stage, would_run, reason, hash };
        for step in forecast.steps {
            let name = step.step.name();
            lines.push(match step.state {
                State::Cached(record) => line(name, false, format!("made on {}", record.device), Some(record.output)),
                State::Collected(record) => line(name, false, "collected, and not needed".into(), Some(record.output)),
                State::Due(reason) if !planned.contains(&step.identity) => line(name, true, reason, None),
                State::Due(_) | State::Ran => line(name, false, "shared with the above".into(), None),
            });
            planned.insert(step.identity);
        }
        if goal.until.is_none() {
            lines.push(line("export", forecast.export.is_some(), forecast.export.unwrap_or("up to date".into()), None));
        }
        lines
            .extend(forecast.scores.map(|due| line(EVALUATE, due.is_some(), due.unwrap_or("up to date".into()), None)));
    }
    let up_to_date = !lines.iter().any(|line| line.would_run);
    qvis.answer(&json!({ "up_to_date": up_to_date, "stages": lines }), || {
        let text = |Line { variant, stage, would_run, reason, .. }: &Line| {
            let variant = variant.as_ref().map_or(String::new(), |variant| format!("{variant}/"));
            format!("{:9}  {variant}{stage}: {reason}\n", if *would_run { "would run" } else { "cached" })
        };
        lines.iter().map(text).collect()
    })?;
    Ok(up_to_date)
}
