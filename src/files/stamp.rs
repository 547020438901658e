//! File metadata that shows, without a read, that a file has not changed.

use std::{
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

/// A stamp changes whenever its file is replaced or edited, because no program can set a file's ctime. The exception is
/// an edit through a shared mapping, which the module `writers` describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStamp {
    size: u64,
    inode: u64,
    /// This is the mtime, in seconds and nanoseconds.
    modified: (i64, i64),
    /// This is the ctime, in seconds and nanoseconds.
    changed: (i64, i64),
}

impl From<Metadata> for FileStamp {
    fn from(file: Metadata) -> Self {
        let modified = (file.mtime(), file.mtime_nsec());
        let changed = (file.ctime(), file.ctime_nsec());
        Self { size: file.len(), inode: file.ino(), modified, changed }
    }
}

impl FileStamp {
    pub fn matches(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|file| *self == file.into())
    }

    /// Returns the time until the file system's clock has surely ticked since the last change. Until then, another edit
    /// could get the same stamp.
    pub(super) fn settles_in(&self, now: SystemTime) -> Duration {
        let (seconds, nanoseconds) = self.changed;
        // Whole seconds suggest a file system that keeps no finer time.
        let tick = if nanoseconds == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
        let settled = UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32) + tick;
        settled.duration_since(now).unwrap_or_default().min(tick)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_settles_one_tick_after_the_change() {
        let wait = |changed, now| {
            let stamp = FileStamp { size: 0, inode: 0, modified: (0, 0), changed };
            stamp.settles_in(UNIX_EPOCH + Duration::from_millis(now)).as_millis()
        };
        assert_eq!(wait((100, 5_000_000), 100_010), 15);
        assert_eq!(wait((100, 5_000_000), 100_030), 0);
        assert_eq!(wait((100, 0), 100_500), 1500);
        // If the file server's clock runs ahead, the wait is one tick and not the difference between the clocks.
        assert_eq!(wait((900, 1), 100_000), 20);
    }
}
