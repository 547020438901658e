//! What each kind of artifact says about its file.

use arrow_array::ArrayRef;
use serde_json::Value;

use super::columns::{ColumnReader, Extent};

/// Named figures, in the order in which they are shown.
pub type Figures = serde_json::Map<String, Value>;

/// A stage's result, which is stored as one table.
pub(super) trait Tabular: Sized {
    /// The version of the columns and of the details. Files of every earlier version must still be read.
    const FORMAT: u32 = 1;

    /// Returns the columns, which share the artifact's buffers wherever they can.
    fn columns(&self) -> Vec<(&'static str, ArrayRef)>;

    /// Returns the columns whose number and names depend on the settings.
    fn further_columns(&self) -> Vec<(String, ArrayRef)> {
        Vec::new()
    }

    /// Returns what belongs to the whole table and not to a row.
    fn details(&self) -> Value {
        Value::Null
    }

    /// Reads the artifact, and checks all that the stages take on trust. The error says what is wrong.
    fn read(file: &ColumnReader) -> Result<Self, String>;

    /// Returns the few figures that a run's summary shows, which must cost next to nothing to find.
    fn headline(&self) -> Figures {
        Figures::new()
    }

    /// Returns the figures that `qvis inspect` shows.
    fn statistics(&self, extent: Extent) -> Value;
}
