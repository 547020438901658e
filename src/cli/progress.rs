//! Shows progress as a bar on a terminal, and as plain lines anywhere else.

use std::{
    io::{self, IsTerminal},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};

use super::{print, signals};
use crate::Observer;

/// Lines at this interval show that a run is alive, without filling its log.
const LINE_EVERY: Duration = Duration::from_secs(10);

pub struct ProgressDisplay {
    quiet: bool,
    running: Mutex<Option<RunningStage>>,
}

struct RunningStage {
    stage: String,
    bar: Option<ProgressBar>,
    last_line: Instant,
}

impl ProgressDisplay {
    pub fn new(quiet: bool) -> Self {
        Self { quiet, running: Mutex::default() }
    }

    fn running(&self) -> MutexGuard<'_, Option<RunningStage>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for ProgressDisplay {
    fn is_cancelled(&self) -> bool {
        signals::is_stop_requested()
    }

    fn begin(&self, stage: &str) {
        if self.quiet {
            return;
        }
        let bar = io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("{prefix:9}{bar:40} {percent:>3}%  {elapsed}, {eta} left");
            ProgressBar::new(1).with_style(style.expect("the template is valid")).with_prefix(stage.to_owned())
        });
        match &bar {
            Some(bar) => bar.tick(),
            None => print::to_stderr(&format!("{stage}: started")),
        }
        *self.running() = Some(RunningStage { stage: stage.into(), bar, last_line: Instant::now() });
    }

    fn advance(&self, done: usize, total: usize) {
        match &mut *self.running() {
            Some(RunningStage { bar: Some(bar), .. }) => bar.update(|state| {
                state.set_len(total as u64);
                state.set_pos(done as u64);
            }),
            Some(RunningStage { stage, last_line, .. }) if last_line.elapsed() >= LINE_EVERY => {
                print::to_stderr(&format!("{stage}: {}%", 100 * done / total.max(1)));
                *last_line = Instant::now();
            }
            _ => {}
        }
    }

    fn end(&self) {
        if let Some(RunningStage { bar: Some(bar), .. }) = self.running().take() {
            bar.finish_and_clear();
        }
    }

    fn note(&self, message: &str) {
        match &*self.running() {
            _ if self.quiet => {}
            Some(RunningStage { bar: Some(bar), .. }) => bar.suspend(|| print::to_stderr(message)),
            _ => print::to_stderr(message),
        }
    }
}
