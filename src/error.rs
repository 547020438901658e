//! The one error type.

use std::{
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
};

/// Says why qvis stopped. Each message names the cause, and the fields let a caller add a remedy in its own terms.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input cannot be used as it is, and the message says how to mend it.
    #[error("{0}")]
    Invalid(String),
    /// The machine or the computation failed.
    #[error("{0}")]
    Failed(String),
    /// A file's content cannot be used as it is.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file, folder or glob.
        path: PathBuf,
        /// This says what is wrong, and how to mend it.
        problem: String,
    },
    /// A setting is out of its range, does not suit the data, or would have no effect.
    #[error("{key} {problem}")]
    Setting {
        /// The setting's full name, such as `graph.k`.
        key: String,
        /// The rest of the message, such as "is 900, but there are only 99 other rows: lower it".
        problem: String,
    },
    /// A task would not fit in memory.
    #[error("{task} needs {} of {kind} memory, and {} is free: {remedy}", format_bytes(*need), format_bytes(*free))]
    Memory {
        /// The name of the stage, or of whatever else needs the memory.
        task: String,
        /// This says which memory is too small.
        kind: MemoryKind,
        /// The bytes that the task needs at least.
        need: usize,
        /// The bytes that the task may use.
        free: usize,
        /// This says how to make the task need less.
        remedy: &'static str,
    },
    /// A GPU was asked for on a machine that has no NVIDIA driver.
    #[error("no NVIDIA driver was found (libcuda.so.1): install version 525 or later")]
    NoDriver,
    /// There is a driver, but the GPU that was asked for is missing or cannot run the kernels.
    #[error("{reason}")]
    NoDevice {
        /// This says what is wrong with the driver or the GPU.
        reason: String,
    },
    /// A file could not be read.
    #[error("cannot read {}: {source}", path.display())]
    Read {
        /// The file or folder.
        path: PathBuf,
        /// The error that the system reported.
        source: Arc<io::Error>,
    },
    /// A file could not be written.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// The error that the system reported.
        source: Arc<io::Error>,
    },
    /// The [observer](crate::Observer) asked to stop.
    #[error("interrupted")]
    Cancelled,
}

/// The two memories that a task can run out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// The machine's main memory.
    Host,
    /// A GPU's own memory.
    Gpu,
}

/// A result whose error is qvis's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Returns whether the caller can mend the cause, by giving other input, settings or limits.
    pub fn is_user_error(&self) -> bool {
        !matches!(self, Self::Failed(_) | Self::Write { .. } | Self::Cancelled)
    }

    /// Adds the name of `file` to an error about its content, unless the error names it or one of its shards already.
    pub(crate) fn in_file(self, file: &Path) -> Self {
        match self {
            Self::File { ref path, .. } if path.starts_with(file) => self,
            Self::Invalid(_) | Self::File { .. } => Self::File { path: file.into(), problem: self.to_string() },
            other => other,
        }
    }
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::Host { "host" } else { "GPU" })
    }
}

/// Formats a size for a message, such as `1.50 GiB`.
pub(crate) fn format_bytes(bytes: usize) -> String {
    humansize::format_size(bytes, humansize::BINARY.decimal_zeroes(if bytes < 1024 { 0 } else { 2 }))
}

/// Makes an [`Error::Invalid`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::error::Error::Invalid(format!($($message)*)) };
}

/// Makes an [`Error::Failed`] with a formatted message.
macro_rules! failed {
    ($($message:tt)*) => { $crate::error::Error::Failed(format!($($message)*)) };
}

/// Makes an [`Error::Setting`] from its key and the formatted rest of its message.
macro_rules! bad_setting {
    ($key:expr, $($problem:tt)*) => {
        $crate::error::Error::Setting { key: $key.to_string(), problem: format!($($problem)*) }
    };
}

pub(crate) use bad_setting;
pub(crate) use failed;
pub(crate) use invalid;

/// Adds the file's name to an I/O error.
pub(crate) trait IoContext<T> {
    fn reading(self, path: &Path) -> Result<T>;
    fn writing(self, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::Read { path: path.into(), source: error.into() })
    }

    fn writing(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::Write { path: path.into(), source: error.into() })
    }
}
