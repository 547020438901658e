//! Files that belong to a running process, and finding those whose process has died.
//!
//! A temporary file's name holds its host, and its process holds a lock on it. So on that host a file
//! that can be locked is abandoned. A lock may mean nothing to another host, or be unavailable, as on
//! some NFS mounts: then only age tells.

use std::{
    fs::{
        File, Permissions, {self},
    },
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tempfile::NamedTempFile;

const PREFIX: &str = ".qvis-";
const SUFFIX: &str = ".tmp";
const HOST_LENGTH: usize = 8;
const RANDOM_LENGTH: usize = 10;
/// A file untouched for this long has no living owner.
const LONGEST_SILENCE: Duration = Duration::from_secs(24 * 60 * 60);

static HOST_PREFIX: LazyLock<String> = LazyLock::new(|| {
    let host = blake3::hash(sysinfo::System::host_name().unwrap_or_default().as_bytes()).to_hex();
    format!("{PREFIX}{}", &host[..HOST_LENGTH])
});

static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn live() -> MutexGuard<'static, Vec<PathBuf>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes this process's temporary files, as it is about to end without running destructors.
/// No more can be made while the returned guard lives.
pub fn discard_temps() -> impl Sized {
    let mut live = live();
    for path in live.drain(..) {
        let _ = fs::remove_file(path);
    }
    live
}

/// A file that is removed when dropped, unless it was published.
pub struct Temp {
    file: NamedTempFile,
    _listed: Listed,
}

struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        live().retain(|path| *path != self.0);
    }
}

impl Temp {
    pub fn new_in(folder: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(&*HOST_PREFIX).rand_bytes(RANDOM_LENGTH).suffix(SUFFIX);
        let mut live = live();
        loop {
            // Opened as any file that the user makes is, so that the umask decides who may read it.
            let file =
                builder.make_in(folder, |path| File::options().read(true).write(true).create_new(true).open(path))?;
            let _ = file.as_file().lock();
            // Another process may have swept it away just before it was locked.
            if file.as_file().metadata()?.nlink() > 0 {
                live.push(file.path().into());
                return Ok(Self { _listed: Listed(file.path().into()), file });
            }
        }
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    pub fn make_read_only(&self) -> io::Result<()> {
        self.file().set_permissions(Permissions::from_mode(self.file().metadata()?.mode() & 0o444))
    }

    /// Gives the file its final name, replacing in one step any that has it.
    pub fn publish(self, path: &Path) -> io::Result<File> {
        self.file.persist(path).map_err(|failure| failure.error)
    }

    /// The temporary files in a folder, living or abandoned.
    pub fn list(folder: &Path) -> Vec<PathBuf> {
        let is_temp = |name: &str| {
            let middle = name.strip_prefix(PREFIX).and_then(|name| name.strip_suffix(SUFFIX));
            middle.is_some_and(|middle| middle.len() == HOST_LENGTH + RANDOM_LENGTH)
        };
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter(|entry| entry.file_name().to_str().is_some_and(is_temp)).map(|entry| entry.path()).collect()
    }

    /// If the file's process is dead, a handle that keeps it so while the caller removes it.
    pub fn claim(path: &Path) -> Option<File> {
        // Some file systems let a process take its own lock a second time.
        if live().iter().any(|own| own.file_name() == path.file_name()) {
            return None;
        }
        // NFS grants an exclusive lock only on a file that is open for writing.
        let file = File::options().write(true).open(path).or_else(|_| File::open(path)).ok()?;
        let made_here = path.file_name()?.to_str()?.starts_with(&*HOST_PREFIX);
        let abandoned = match file.try_lock() {
            Err(fs::TryLockError::WouldBlock) => false,
            Ok(()) if made_here => true,
            _ => file.metadata().ok()?.modified().ok()?.elapsed().is_ok_and(|silence| silence > LONGEST_SILENCE),
        };
        abandoned.then_some(file)
    }

    /// Removes what killed processes left in a folder.
    pub fn sweep(folder: &Path) {
        for path in Self::list(folder) {
            if let Some(_claim) = Self::claim(&path) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_sweep_takes_only_files_whose_process_is_dead() {
        let folder = tempfile::tempdir().unwrap();
        let leave = |name: &str, age: Duration| {
            let path = folder.path().join(name);
            File::create(&path).unwrap().set_modified(SystemTime::now() - age).unwrap();
            path
        };
        let living = Temp::new_in(folder.path()).unwrap();
        let dead = leave(&format!("{}0123456789.tmp", *HOST_PREFIX), Duration::ZERO);
        let remote = leave(".qvis-elsewher0123456789.tmp", Duration::from_secs(60));
        let remote_and_old = leave(".qvis-elsewherabcdefghij.tmp", 2 * LONGEST_SILENCE);
        let users = leave(".qvis-notes.tmp", 2 * LONGEST_SILENCE);
        Temp::sweep(folder.path());
        assert!(living.file.path().exists() && remote.exists() && users.exists());
        assert!(!dead.exists() && !remote_and_old.exists());
    }
}
