//! The description of one column or array of a file, which is the same in every format.

use crate::error::{Result, invalid};

/// A column of a table, or an array of an archive.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    pub rows: usize,
    pub kind: EntryKind,
    /// The bytes of memory that each value takes once it is read as vectors, or 0 if it stays in the mapped file.
    pub bytes_per_value: usize,
    /// Whether the file declares that this column names its rows, as a pandas index does.
    pub is_index: bool,
    /// Whether the file gives it no name, so that qvis made one up.
    pub is_unnamed: bool,
    /// Whether it holds categories whose order has a meaning.
    pub is_ordered: bool,
}

impl Entry {
    pub fn new(name: impl Into<String>, rows: usize, kind: EntryKind) -> Self {
        Self {
            name: name.into(),
            rows,
            kind,
            bytes_per_value: 0,
            is_index: false,
            is_unnamed: false,
            is_ordered: false,
        }
    }

    /// Fails if the entry is one that qvis does not read.
    pub fn check_readable(&self) -> Result<()> {
        if let EntryKind::Unsupported(reason) = self.kind { Err(invalid!("`{}` {reason}", self.name)) } else { Ok(()) }
    }
}

/// What one row of an entry holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryKind {
    /// A row holds `width` numbers. `is_uniform` is set if at least three quarters of the first rows have that many.
    Vector {
        width: usize,
        is_uniform: bool,
    },
    /// A row holds a whole number or a boolean.
    Integer,
    Float,
    /// A row holds text, a date or anything else that can only be copied to the result.
    Other,
    /// qvis cannot read the entry. The text gives the reason and the remedy, in words that follow the entry's name.
    Unsupported(&'static str),
}

impl EntryKind {
    /// Returns the kind of a column of lists whose first rows have these `lengths`. Its width is the commonest length
    /// other than 0.
    pub fn of_lengths(lengths: impl Iterator<Item = usize>) -> Self {
        let lengths: Vec<_> = lengths.collect();
        let count = |length: usize| lengths.iter().filter(|&&other| other == length).count();
        let width = lengths.iter().copied().max_by_key(|&length| (length > 0, count(length))).unwrap_or(0);
        Self::Vector { width, is_uniform: width > 0 && 4 * count(width) >= 3 * lengths.len() }
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Self::Vector { .. })
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Float)
    }

    /// Returns whether such an entry is copied to the result when `input.carry` is not set.
    pub fn is_carried_by_default(self) -> bool {
        !matches!(self, Self::Vector { is_uniform: true, width: 2.. } | Self::Unsupported(_))
    }

    /// Returns the number of values in a row, which is 1 for all but vectors.
    pub fn width(self) -> usize {
        if let Self::Vector { width, .. } = self { width } else { 1 }
    }
}
