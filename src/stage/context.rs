//! Where a stage runs, and who watches it.

use arrow_buffer::Buffer;

use crate::{device::Backend, error::Result};

/// None of this changes a stage's result, but for the kind of backend.
pub struct Context<'a> {
    pub backend: &'a Backend,
    pub monitor: &'a dyn Monitor,
    /// The host memory that the stage may use, in bytes.
    pub memory: usize,
}

/// Shows a stage's progress and keeps its checkpoints.
pub trait Monitor: Sync {
    /// Reports progress. An error stops the stage.
    fn advance(&self, _done: usize, _total: usize) -> Result<()> {
        Ok(())
    }

    /// Shows the user a line.
    fn note(&self, _message: &str) {}

    /// A stage asks this at each point that it could resume from.
    fn checkpoint_due(&self) -> bool {
        false
    }

    /// Keeps the stage's whole state. An error stops the stage.
    fn save(&self, _parts: &[&[u8]]) -> Result<()> {
        Ok(())
    }

    /// Returns the parts that were last saved for this recipe and kind of device, each aligned to 8 bytes.
    fn restore(&self) -> Option<Vec<Buffer>> {
        None
    }
}

/// This monitor shows and keeps nothing.
impl Monitor for () {}
