//! The interface that the reader of every format implements.

use arrow_array::ArrayRef;

use super::{budget::MemoryBudget, entry::Entry};
use crate::{Metric, error::Result, vectors::Block};

/// One opened file, seen as a list of named entries that can each be read as vectors or as a column. Methods take
/// entries by their index in that list. Errors do not name the file, because the caller adds that.
pub trait FormatReader: Send + Sync {
    /// Returns the format's name as the user sees it.
    fn format(&self) -> String;

    fn entries(&self) -> &[Entry];

    /// Reads rows of numbers, either from one entry that holds vectors or from several numeric entries side by side.
    fn blocks(&self, entries: &[usize], budget: &MemoryBudget) -> Result<Vec<Block>>;

    /// Reads each entry as an Arrow column. The reader may stop after `rows` rows, but need not.
    fn columns(&self, entries: &[usize], rows: usize, budget: &MemoryBudget) -> Result<Vec<ArrayRef>>;

    /// Reads an entry that holds labels. In a text file, numbers that name classes keep their spelling.
    fn labels(&self, entry: usize, budget: &MemoryBudget) -> Result<ArrayRef> {
        Ok(self.columns(&[entry], usize::MAX, budget)?.remove(0))
    }

    /// Returns the names of an array's columns, such as genes, if the file has them.
    fn feature_names(&self, _entry: usize) -> Result<Option<ArrayRef>> {
        Ok(None)
    }

    /// Returns how many rows of empty cells were skipped above and below the table.
    fn empty_rows(&self) -> usize {
        0
    }

    /// Returns whether the file is a table, whose numeric columns make up the vectors if no entry holds vectors.
    fn is_table(&self) -> bool {
        false
    }

    /// Returns the name of the entry that holds the vectors by the format's convention.
    fn conventional_entry(&self) -> Option<&str> {
        None
    }

    /// Returns the value of `key` in the file's own metadata.
    fn metadata(&self, _key: &str) -> Option<&str> {
        None
    }

    /// Returns the metric that the file declares.
    fn metric(&self) -> Option<Metric> {
        None
    }
}
