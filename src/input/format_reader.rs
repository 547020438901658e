//! The interface that the reader of every format implements.

use arrow_array::ArrayRef;

use super::{budget::MemoryBudget, entry::Entry};
use crate::{Metric, error::Result, vectors::Block};

/// One opened file. Its errors do not name the file: the caller adds that.
pub trait FormatReader: Send + Sync {
    /// The format's name, for people.
    fn format(&self) -> String;

    fn entries(&self) -> &[Entry];

    /// Reads one entry of vectors, or several of numbers side by side.
    fn blocks(&self, entries: &[usize], budget: &MemoryBudget) -> Result<Vec<Block>>;

    /// Reads the first `rows` rows, or more, of each entry.
    fn columns(&self, entries: &[usize], rows: usize, budget: &MemoryBudget) -> Result<Vec<ArrayRef>>;

    /// Reads an entry that holds labels. In a text file, numbers that name classes keep their spelling.
    fn labels(&self, entry: usize, budget: &MemoryBudget) -> Result<ArrayRef> {
        Ok(self.columns(&[entry], usize::MAX, budget)?.remove(0))
    }

    /// The names of an array's columns, such as genes, if the file has them.
    fn feature_names(&self, _entry: usize) -> Result<Option<ArrayRef>> {
        Ok(None)
    }

    /// How many rows of empty cells lie above or below the table, and were passed over.
    fn empty_rows(&self) -> usize {
        0
    }

    /// Whether numeric entries make up the vectors when no entry holds vectors.
    fn is_table(&self) -> bool {
        false
    }

    /// The name of the entry that holds the vectors by the format's convention.
    fn conventional_entry(&self) -> Option<&str> {
        None
    }

    /// What the file's own metadata has under `key`.
    fn metadata(&self, _key: &str) -> Option<&str> {
        None
    }

    /// The metric that the file declares.
    fn metric(&self) -> Option<Metric> {
        None
    }
}
