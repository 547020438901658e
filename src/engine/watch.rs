//! Runs one piece of work while the observer follows it, and takes its checkpoints.

use std::{
    sync::{Mutex, OnceLock},
    time::Instant,
};

use arrow_buffer::Buffer;

use super::{
    StageReport,
    cache::Checkpoints,
    resources::{Allotment, Engine, Hold},
};
use crate::{
    artifact::Figures,
    error::{Error, Result},
    stage::{Context, Monitor},
    timing::{timed, timed_in_background},
};

impl Engine {
    /// Shows the progress of `work` under this `name`, and times it.
    pub(crate) fn watch<T>(
        &self,
        name: &str,
        allotment: &Allotment,
        checkpoints: Option<&dyn Checkpoints>,
        work: impl FnOnce(&Context) -> Result<T>,
    ) -> Result<(T, StageReport)> {
        if self.observer().is_cancelled() {
            return Err(Error::Cancelled);
        }
        let start = Instant::now();
        let monitor =
            &Watch { engine: self, stage: name, checkpoints, last_saved: start.into(), hold: OnceLock::new() };
        self.observer().begin(name);
        let result = timed(name, || work(&Context { backend: &allotment.backend, monitor, memory: allotment.memory }));
        self.observer().end();
        let report = StageReport {
            variant: None,
            stage: name.into(),
            ran: true,
            seconds: start.elapsed().as_secs_f64(),
            device: allotment.backend.name(),
            hash: None,
            headline: Figures::new(),
        };
        Ok((result?, report))
    }
}

struct Watch<'a> {
    engine: &'a Engine,
    stage: &'a str,
    checkpoints: Option<&'a dyn Checkpoints>,
    last_saved: Mutex<Instant>,
    /// This is taken once the stage shows that it can checkpoint. It then goes on to its next checkpoint when it is
    /// cancelled, where any other stage stops at once.
    hold: OnceLock<Hold>,
}

impl Watch<'_> {
    fn checkpoints(&self) -> Option<&dyn Checkpoints> {
        self.checkpoints.inspect(|_| _ = self.hold.get_or_init(|| self.engine.hold()))
    }

    fn is_cancelled(&self) -> bool {
        self.engine.observer().is_cancelled()
    }
}

impl Monitor for Watch<'_> {
    fn advance(&self, done: usize, total: usize) -> Result<()> {
        self.engine.observer().advance(done, total);
        if self.hold.get().is_none() && self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    fn note(&self, message: &str) {
        self.engine.note(message);
    }

    fn checkpoint_due(&self) -> bool {
        let unsaved = self.last_saved.lock().expect("no holder panics").elapsed();
        self.checkpoints().is_some() && (self.is_cancelled() || unsaved >= self.engine.checkpoint_every())
    }

    fn save(&self, parts: &[&[u8]]) -> Result<()> {
        if let Some(checkpoints) = self.checkpoints() {
            timed_in_background(&format!("checkpoint {}", self.stage), || checkpoints.save(parts))?;
            *self.last_saved.lock().expect("no holder panics") = Instant::now();
        }
        if self.is_cancelled() {
            self.note(&format!("{}: saved; the same command resumes from here", self.stage));
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    fn restore(&self) -> Option<Vec<Buffer>> {
        self.checkpoints()?.restore().inspect(|_| self.note(&format!("{}: resuming from a checkpoint", self.stage)))
    }
}
