//! What the engine asks of a cache.

use std::collections::BTreeSet;

use arrow_buffer::Buffer;

use crate::{
    artifact::{Artifact, Kind},
    engine::{StageReport, resources::Hold},
    error::Result,
    stage::Task,
};

/// The defaults are those of having no cache.
pub trait Cache: Send {
    /// Returns the artifacts that need not be computed.
    fn survey(&mut self) -> Result<BTreeSet<Kind>> {
        Ok(BTreeSet::new())
    }

    /// Reads one of those back. If it is damaged this returns `None`, and the next survey leaves it out.
    fn load(&mut self, _kind: Kind) -> Result<Option<Artifact>> {
        Ok(None)
    }

    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    /// Returns where a task that is about to run on this kind of `device` keeps its state.
    fn checkpoints(&self, _task: &Task, _device: &'static str) -> Result<Option<Box<dyn Checkpoints>>> {
        Ok(None)
    }

    /// Waits until the results that it has taken are written, and it holds them no longer.
    fn finish_writes(&self) -> Result<()> {
        Ok(())
    }

    /// Takes a task's result, and returns the artifacts that no longer belong with it.
    fn keep(&mut self, _task: &Task, _computed: Computed) -> Result<Vec<Kind>> {
        Ok(Vec::new())
    }
}

impl Cache for () {}

/// Where one run of a task keeps its state.
pub trait Checkpoints: Sync {
    fn save(&self, parts: &[&[u8]]) -> Result<()>;
    fn restore(&self) -> Option<Vec<Buffer>>;
}

/// A task's result. While it lives, a signal waits for it to be written.
pub struct Computed {
    pub artifact: Artifact,
    pub report: StageReport,
    /// The kind of device that made it.
    pub device: &'static str,
    pub _hold: Hold,
}
