//! The trait by which each kind of artifact defines the table in its file.

use arrow_array::ArrayRef;
use serde_json::Value;

use super::columns::{ColumnReader, Extent};

/// Named figures, in the order in which they are shown.
pub type Figures = serde_json::Map<String, Value>;

/// A stage's result, which is stored as one table.
pub(super) trait Tabular: Sized {
    /// This is the version of the columns and of the details. Files of every earlier version must still be read.
    const FORMAT: u32 = 1;

    /// Returns the columns, which share the artifact's buffers wherever they can.
    fn columns(&self) -> Vec<(&'static str, ArrayRef)>;

    /// Returns the columns whose number and names depend on the settings.
    fn further_columns(&self) -> Vec<(String, ArrayRef)> {
        Vec::new()
    }

    /// Returns the values that belong to the whole table and not to a row. They go into the metadata.
    fn details(&self) -> Value {
        Value::Null
    }

    /// Reads the artifact, and checks everything that the stages assume of it. The error says what is wrong.
    fn read(file: &ColumnReader) -> Result<Self, String>;

    /// Returns the few figures that a run's summary shows. They must be cheap, since every run computes them.
    fn headline(&self) -> Figures {
        Figures::new()
    }

    /// Returns the figures that `qvis inspect` shows.
    fn statistics(&self, extent: Extent) -> Value;
}
