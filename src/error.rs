//! The one error type, divided by the exit status that each kind earns.

use std::{io, path::Path};

/// Why qvis stopped. Each message names the cause and, where there is one, the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Bad usage, settings or input: the user can mend it.
    #[error("{0}")]
    Invalid(String),
    /// The machine or the computation failed.
    #[error("{0}")]
    Failed(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An [`Error::Invalid`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::error::Error::Invalid(format!($($message)*)) };
}

/// An [`Error::Failed`] with a formatted message.
macro_rules! failed {
    ($($message:tt)*) => { $crate::error::Error::Failed(format!($($message)*)) };
}

pub(crate) use failed;
pub(crate) use invalid;

/// Names the file in an I/O error.
pub(crate) trait IoContext<T> {
    /// For a file that the user gave as input.
    fn reading(self, path: &Path) -> Result<T>;
    /// For a file that qvis makes.
    fn writing(self, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|error| invalid!("cannot read {}: {error}", path.display()))
    }

    fn writing(self, path: &Path) -> Result<T> {
        self.map_err(|error| failed!("cannot write {}: {error}", path.display()))
    }
}
