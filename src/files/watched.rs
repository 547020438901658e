//! Detection of input files that change while a run uses them.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    thread,
    time::SystemTime,
};

use super::{
    FileStamp, hash_of_file,
    writers::{Writers, write_back},
};
use crate::{
    error::{IoContext, Result, invalid},
    recipe::Hash,
};

/// This records the state of the input files before a run read them, so that a later change can be detected.
#[derive(Clone, Debug, Default)]
pub struct WatchedFiles(Vec<Arc<WatchedFile>>);

#[derive(Debug)]
struct WatchedFile {
    path: PathBuf,
    /// A pipe has no stamp.
    stamp: Option<FileStamp>,
    writers: Writers,
    /// This caches the result of [`Self::content_hash`].
    content_hash: OnceLock<Option<Hash>>,
}

impl WatchedFile {
    /// Returns the hash of the content if the stamp could hide an edit, and `None` if the stamp is enough. Where the
    /// writers are unknown, the first call writes the dirty pages back to make the stamp enough.
    fn content_hash(&self) -> Option<Hash> {
        *self.content_hash.get_or_init(|| match self.writers {
            Writers::None => None,
            Writers::Unknown => {
                write_back(&self.path);
                None
            }
            Writers::Present | Writers::Undetectable => hash_of_file(&self.path).ok(),
        })
    }

    fn has_changed(&self) -> bool {
        self.stamp.is_some_and(|stamp| !stamp.matches(&self.path))
            || (self.writers == Writers::Present && hash_of_file(&self.path).ok() != self.content_hash())
    }
}

impl WatchedFiles {
    /// Takes the stamps of the files. If a file has only just been written, this waits until any later edit is sure to
    /// change its stamp.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let watch = |path: PathBuf| {
            let metadata = fs::metadata(&path).reading(&path)?;
            let stamp = metadata.is_file().then(|| FileStamp::from(metadata));
            let writers = stamp.map_or(Writers::None, |_| Writers::of(&path));
            let file = WatchedFile { path, stamp, writers, content_hash: OnceLock::new() };
            // The content is hashed now, so that `has_changed` can compare it later.
            if writers == Writers::Present {
                file.content_hash();
            }
            Ok(Arc::new(file))
        };
        let files: Vec<_> = paths.into_iter().map(watch).collect::<Result<_>>()?;
        let now = SystemTime::now();
        let waits = files.iter().filter_map(|file| file.stamp.map(|stamp| stamp.settles_in(now)));
        thread::sleep(waits.max().unwrap_or_default());
        Ok(Self(files))
    }

    /// Returns the files of both sets.
    pub fn and(&self, others: &Self) -> Self {
        Self([&self.0[..], &others.0].concat())
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|file| file.path.as_path())
    }

    /// Returns a hash by which a later run can recognize the files' content without reading it, or `None` if one of
    /// them is a pipe. A file's name counts, because it chooses the format, and so do folders such as `year=2024`,
    /// which become columns.
    pub fn fingerprint(&self) -> Option<Hash> {
        let name = |path: &Path| {
            let parts = path.iter().rev().map(|part| part.to_string_lossy()).enumerate();
            String::from_iter(parts.filter(|(at, part)| *at == 0 || part.contains('=')).map(|(_, part)| part + "/"))
        };
        let files = self.0.iter().map(|file| Some((name(&file.path), file.stamp?, file.content_hash())));
        Some(Hash::of_value(&files.collect::<Option<Vec<_>>>()?))
    }

    /// Fails if a file has changed. Call this before publishing anything that was made from the files.
    pub fn check_unchanged(&self) -> Result<()> {
        match self.0.iter().find(|file| file.has_changed()) {
            Some(file) => Err(invalid!(
                "{} changed while qvis was using it, so the result was discarded: run again once it is complete",
                file.path.display()
            )),
            None => Ok(()),
        }
    }
}
