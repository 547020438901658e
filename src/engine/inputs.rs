//! Where the engine gets the user's data from.

use crate::{
    error::Result,
    stage::{Operands, UserInput},
};

/// Data that is read only if a stage that needs it is due.
pub trait Inputs: Send {
    /// Reads one of the inputs into `operands`, if the user gives it.
    fn read(&mut self, _input: UserInput, _operands: &mut Operands) -> Result<()> {
        Ok(())
    }

    /// Finds whatever would fail once the stages are done. It is called before the first one.
    fn check_ahead(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns the part of the memory budget that is taken while a stage runs, with the vectors or without.
    fn held(&self, _with_vectors: bool) -> usize {
        0
    }

    /// Fails if a file has changed since it was first looked at.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }
}

/// For a run whose operands are all in memory from the start.
impl Inputs for () {}

/// The same, where they take so many bytes of the memory budget.
pub struct Held(pub usize);

impl Inputs for Held {
    fn held(&self, _: bool) -> usize {
        self.0
    }
}
