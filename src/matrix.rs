//! A row-major matrix in an Arrow buffer, which may be owned or mapped from a file.

use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use rayon::prelude::*;

/// A matrix with at least one column. A clone shares the values.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix<T: ArrowNativeType> {
    values: ScalarBuffer<T>,
    width: usize,
}

impl<T: ArrowNativeType> Matrix<T> {
    pub fn new(values: impl Into<ScalarBuffer<T>>, width: usize) -> Self {
        let values = values.into();
        assert!(width > 0 && values.len().is_multiple_of(width), "values must fill whole rows");
        Self { values, width }
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn values(&self) -> &ScalarBuffer<T> {
        &self.values
    }

    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.width..][..self.width]
    }

    /// Copies some rows, in the order given.
    pub fn take(&self, rows: &[u32]) -> Self {
        Self::new(rows.iter().flat_map(|&row| self.row(row as usize)).copied().collect::<Vec<_>>(), self.width)
    }

    /// Copies one column.
    pub fn column(&self, column: usize) -> Vec<T> {
        self.values.par_chunks_exact(self.width).with_min_len(1 << 16).map(|row| row[column]).collect()
    }
}
