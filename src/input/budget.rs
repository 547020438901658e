//! Keeps the data that the readers decode within the memory that the process may use.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_array::{ArrayRef, cast::AsArray};

use crate::{Error, MemoryKind, error::Result};

/// The bytes that one read operation may allocate. All of its threads and shards share the budget.
pub struct MemoryBudget {
    limit: usize,
    spent: AtomicUsize,
    /// What is being read, as an error names it.
    subject: &'static str,
    /// The advice that an error gives on how to need less memory.
    remedy: &'static str,
}

impl MemoryBudget {
    pub fn for_vectors(limit: usize) -> Self {
        let remedy = "save the vectors as .npy, which is read in place";
        Self { limit, spent: 0.into(), subject: "the vectors", remedy }
    }

    pub fn for_columns(limit: usize) -> Self {
        Self { limit, spent: 0.into(), subject: "the other columns", remedy: "choose fewer of them with --carry" }
    }

    /// Fails if `bytes` more would not fit, and takes nothing.
    pub fn check(&self, bytes: usize) -> Result<()> {
        self.check_total(self.spent.load(Relaxed).saturating_add(bytes))
    }

    /// Counts `bytes` as taken, and fails if that exceeds the limit.
    pub fn take(&self, bytes: usize) -> Result<()> {
        self.check(bytes)?;
        self.check_total(self.spent.fetch_add(bytes, Relaxed).saturating_add(bytes))
    }

    fn check_total(&self, total: usize) -> Result<()> {
        if total <= self.limit {
            return Ok(());
        }
        Err(Error::Memory {
            task: format!("decoding {}", self.subject),
            kind: MemoryKind::Host,
            need: total,
            free: self.limit,
            remedy: self.remedy,
        })
    }
}

/// Returns the bytes that a column's own rows take. It counts neither the rest of a buffer that the column is a slice
/// of, nor a dictionary, which many batches share.
pub fn size_of_column(column: &ArrayRef) -> usize {
    let data =
        column.as_any_dictionary_opt().map_or_else(|| column.to_data(), |categories| categories.keys().to_data());
    let text = column.as_string_view_opt().map_or(0, |views| views.total_buffer_bytes_used());
    data.get_slice_memory_size().unwrap_or(0).max(text)
}
