//! Counts bad rows, so that one message can name the first and say how many there are.

use crate::error::{Result, invalid};

/// The bad rows seen so far. `T` says what is wrong with the first, in words that follow its name, as "is null" does.
#[derive(Debug)]
pub struct Faults<T> {
    first: Option<(usize, T)>,
    count: usize,
}

impl<T> Default for Faults<T> {
    fn default() -> Self {
        Self { first: None, count: 0 }
    }
}

impl<T: std::fmt::Display> Faults<T> {
    /// Records a bad row. Rows must be added in order, and `describe` is called only for the first.
    pub fn add(&mut self, row: usize, describe: impl FnOnce() -> T) {
        self.first.get_or_insert_with(|| (row, describe()));
        self.count += 1;
    }

    /// Adds the faults of a later run of rows, whose row numbers are relative to `offset`.
    pub fn append(&mut self, later: Self, offset: usize) {
        self.first = self.first.take().or(later.first.map(|(row, fault)| (row + offset, fault)));
        self.count += later.count;
    }

    /// Fails if any row was bad. `place` turns the number of the first into a name for it, such as "line 7".
    pub fn check_at(self, place: impl FnOnce(usize) -> String) -> Result<()> {
        let Some((row, fault)) = self.first else { return Ok(()) };
        Err(match self.count {
            1 => invalid!("{} {fault}. It is the only bad row: mend or remove it", place(row)),
            count => invalid!("{} {fault}. It is the first of {count} bad rows: mend or remove them", place(row)),
        })
    }

    /// Fails if any row was bad, and names the first by its number.
    pub fn check(self) -> Result<()> {
        self.check_at(|row| format!("row {row} (counting from 0)"))
    }
}
