//! Gives the engine the user's files, each only if a stage that is due reads it.

use super::{dataset::Dataset, results::ResultFiles, side_files::SideFiles};
use crate::{
    Engine,
    engine::Inputs,
    error::Result,
    files::WatchedFiles,
    input::Columns,
    stage::{Operands, UserInput},
};

pub struct FileInputs<'a, 'job> {
    engine: &'job Engine,
    dataset: Option<&'a Dataset<'job>>,
    side_files: &'a mut SideFiles<'job>,
    watched: &'a WatchedFiles,
    /// These results will be written after the last stage. They are checked before the first, so that no work is
    /// wasted.
    pub results: Option<&'a ResultFiles<'job>>,
    /// These are the columns that those results hold, once that check has read them.
    pub columns: Option<Columns>,
    has_vectors: bool,
}

impl<'a, 'job> FileInputs<'a, 'job> {
    pub fn new(
        engine: &'job Engine,
        dataset: Option<&'a Dataset<'job>>,
        side_files: &'a mut SideFiles<'job>,
        watched: &'a WatchedFiles,
    ) -> Self {
        Self { engine, dataset, side_files, watched, results: None, columns: None, has_vectors: false }
    }
}

impl Inputs for FileInputs<'_, '_> {
    fn read(&mut self, input: UserInput, operands: &mut Operands) -> Result<()> {
        match input {
            UserInput::Vectors => {
                operands.vectors = self.dataset.map(Dataset::take_vectors).transpose()?;
                self.has_vectors = true;
            }
            UserInput::Neighbors => operands.neighbors = self.side_files.take_neighbors(self.dataset)?,
            UserInput::Start => operands.start = self.side_files.take_start(self.dataset)?,
            UserInput::Labels => operands.labels = self.dataset.map_or(Ok(None), |dataset| dataset.classes(None))?,
        }
        Ok(())
    }

    fn check_ahead(&mut self) -> Result<()> {
        let Some(dataset) = self.dataset else { return Ok(()) };
        // If the next stages needed the vectors, the engine would have taken them by now.
        dataset.free_vectors();
        let Some(results) = self.results else { return Ok(()) };
        let columns = results.columns(dataset, self.held(self.has_vectors))?;
        let memory = self.engine.host_memory().saturating_sub(self.engine.budgeted(columns.bytes()));
        results.check(dataset.input()?.shape().rows, self.columns.insert(columns), memory)
    }

    fn held(&self, with_vectors: bool) -> usize {
        let vectors = self.dataset.filter(|_| with_vectors).map_or(0, Dataset::vector_bytes);
        vectors + self.engine.budgeted(self.columns.as_ref().map_or(0, Columns::bytes))
    }

    fn check_unchanged(&self) -> Result<()> {
        self.watched.check_unchanged()
    }
}
