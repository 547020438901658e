//! Telling, without reading a file, that it has not changed.

use std::{
    fs::{
        Metadata, {self},
    },
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use super::{
    hash_of_file,
    writers::{Writers, write_back},
};
use crate::{
    error::{IoContext, Result, invalid},
    recipe::Hash,
};

/// Any replacement, and any edit but those of [`Writers`], changes this, since no program can set a file's ctime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    size: u64,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl From<Metadata> for Stamp {
    fn from(file: Metadata) -> Self {
        let (modified, changed) = ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()));
        Self { size: file.len(), inode: file.ino(), modified, changed }
    }
}

impl Stamp {
    pub fn matches(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|file| *self == file.into())
    }

    /// The time until the file system's clock has surely ticked since the last change. Before that,
    /// another edit could get the same stamp.
    fn settles_in(&self, now: SystemTime) -> Duration {
        let (seconds, nanoseconds) = self.changed;
        // Whole seconds suggest a file system that keeps no finer time.
        let tick = if nanoseconds == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
        let settled = UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32) + tick;
        settled.duration_since(now).unwrap_or_default().min(tick)
    }
}

/// Input files as they were before a run read them.
#[derive(Clone, Debug, Default)]
pub struct Watched(Vec<Arc<WatchedFile>>);

#[derive(Debug)]
struct WatchedFile {
    path: PathBuf,
    /// A pipe has none.
    stamp: Option<Stamp>,
    writers: Writers,
    /// The hash of the content, where the stamp could hide an edit.
    content: OnceLock<Option<Hash>>,
}

impl WatchedFile {
    fn content(&self) -> Option<Hash> {
        *self.content.get_or_init(|| match self.writers {
            Writers::None => None,
            Writers::Unknown => {
                write_back(&self.path);
                None
            }
            Writers::Present | Writers::Unseen => hash_of_file(&self.path).ok(),
        })
    }

    fn has_changed(&self) -> bool {
        self.stamp.is_some_and(|stamp| !stamp.matches(&self.path))
            || (self.writers == Writers::Present && hash_of_file(&self.path).ok() != self.content())
    }
}

impl Watched {
    /// Waits a moment if a file has only just been written, so that every later edit shows.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let watch = |path: PathBuf| {
            let metadata = fs::metadata(&path).reading(&path)?;
            let stamp = metadata.is_file().then(|| Stamp::from(metadata));
            let writers = stamp.map_or(Writers::None, |_| Writers::of(&path));
            let file = WatchedFile { path, stamp, writers, content: OnceLock::new() };
            if writers == Writers::Present {
                file.content();
            }
            Ok(Arc::new(file))
        };
        let files: Vec<_> = paths.into_iter().map(watch).collect::<Result<_>>()?;
        let now = SystemTime::now();
        let waits = files.iter().filter_map(|file| file.stamp.map(|stamp| stamp.settles_in(now)));
        thread::sleep(waits.max().unwrap_or_default());
        Ok(Self(files))
    }

    pub fn and(&self, others: &Self) -> Self {
        Self([&self.0[..], &others.0].concat())
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|file| file.path.as_path())
    }

    /// What stands for the files' content in a later run, unless one is a pipe. A file's name counts, since it chooses the
    /// format, and so do folders such as `year=2024`, which become columns.
    pub fn fingerprint(&self) -> Option<Hash> {
        let name = |path: &Path| {
            let parts = path.iter().rev().map(|part| part.to_string_lossy()).enumerate();
            String::from_iter(parts.filter(|(at, part)| *at == 0 || part.contains('=')).map(|(_, part)| part + "/"))
        };
        let files = self.0.iter().map(|file| Some((name(&file.path), file.stamp?, file.content())));
        Some(Hash::of_value(&files.collect::<Option<Vec<_>>>()?))
    }

    /// To be called before publishing anything made from the files.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_settles_one_tick_after_the_change() {
        let wait = |changed, now| {
            let stamp = Stamp { size: 0, inode: 0, modified: (0, 0), changed };
            stamp.settles_in(UNIX_EPOCH + Duration::from_millis(now)).as_millis()
        };
        assert_eq!(wait((100, 5_000_000), 100_010), 15);
        assert_eq!(wait((100, 5_000_000), 100_030), 0);
        assert_eq!(wait((100, 0), 100_500), 1500);
        // A server whose clock runs ahead costs one tick, not the difference.
        assert_eq!(wait((900, 1), 100_000), 20);
    }
}
