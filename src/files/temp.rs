//! Temporary files, and the removal of those whose process has died.
//!
//! A temporary file's name holds a hash of its host's name, and its process holds a lock on it. On that host, a file
//! that can be locked is therefore abandoned. A lock may be invisible to another host, or be unavailable, as on some
//! NFS mounts. In those cases only the file's age shows that it is abandoned.

use std::{
    fs::{self, File, Permissions},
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
/// A file that has not been modified for this long is presumed to have no living owner.
const MAX_IDLE_AGE: Duration = Duration::from_secs(24 * 60 * 60);

static HOST_PREFIX: LazyLock<String> = LazyLock::new(|| {
    let host = blake3::hash(sysinfo::System::host_name().unwrap_or_default().as_bytes()).to_hex();
    format!("{PREFIX}{}", &host[..HOST_LENGTH])
});

/// These are the paths of the temporary files that this process has now.
static OWN_FILES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn own_files() -> MutexGuard<'static, Vec<PathBuf>> {
    OWN_FILES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes this process's temporary files, for when it is about to exit without running destructors. No more can be
/// created while the returned guard lives.
pub fn remove_temp_files() -> impl Sized {
    let mut own_files = own_files();
    for path in own_files.drain(..) {
        let _ = fs::remove_file(path);
    }
    own_files
}

/// A temporary file is removed when it is dropped, unless it was published.
pub struct TempFile {
    file: NamedTempFile,
    _registration: Registration,
}

/// This guard takes its path out of [`OWN_FILES`] when it is dropped.
struct Registration(PathBuf);

impl Drop for Registration {
    fn drop(&mut self) {
        own_files().retain(|path| *path != self.0);
    }
}

impl TempFile {
    pub fn new_in(folder: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(&*HOST_PREFIX).rand_bytes(RANDOM_LENGTH).suffix(SUFFIX);
        let mut own_files = own_files();
        loop {
            // The file is opened with the default mode, so that the umask decides who may read it.
            let file =
                builder.make_in(folder, |path| File::options().read(true).write(true).create_new(true).open(path))?;
            let _ = file.as_file().lock();
            // Another process may have removed the file as abandoned just before it was locked.
            if file.as_file().metadata()?.nlink() > 0 {
                own_files.push(file.path().into());
                return Ok(Self { _registration: Registration(file.path().into()), file });
            }
        }
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    pub fn make_read_only(&self) -> io::Result<()> {
        self.file().set_permissions(Permissions::from_mode(self.file().metadata()?.mode() & 0o444))
    }

    /// Renames the file to `path`, which atomically replaces any file of that name.
    pub fn publish(self, path: &Path) -> io::Result<File> {
        self.file.persist(path).map_err(|failure| failure.error)
    }

    /// Lists the temporary files in a folder, whether or not their processes are alive.
    pub fn list(folder: &Path) -> Vec<PathBuf> {
        let is_temp = |name: &str| {
            let middle = name.strip_prefix(PREFIX).and_then(|name| name.strip_suffix(SUFFIX));
            middle.is_some_and(|middle| middle.len() == HOST_LENGTH + RANDOM_LENGTH)
        };
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter(|entry| entry.file_name().to_str().is_some_and(is_temp)).map(|entry| entry.path()).collect()
    }

    /// Returns a handle to the file if its process is dead. The handle holds the file's lock, where locks work, while
    /// the caller removes the file.
    pub fn claim_abandoned(path: &Path) -> Option<File> {
        // Some file systems let a process take its own lock a second time.
        if own_files().iter().any(|own| own.file_name() == path.file_name()) {
            return None;
        }
        // NFS grants an exclusive lock only on a file that is open for writing.
        let file = File::options().write(true).open(path).or_else(|_| File::open(path)).ok()?;
        let made_here = path.file_name()?.to_str()?.starts_with(&*HOST_PREFIX);
        let abandoned = match file.try_lock() {
            Err(fs::TryLockError::WouldBlock) => false,
            Ok(()) if made_here => true,
            _ => file.metadata().ok()?.modified().ok()?.elapsed().is_ok_and(|age| age > MAX_IDLE_AGE),
        };
        abandoned.then_some(file)
    }

    /// Removes what killed processes left in a folder.
    pub fn remove_abandoned(folder: &Path) {
        for path in Self::list(folder) {
            if let Some(_claim) = Self::claim_abandoned(&path) {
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
    fn only_files_whose_process_is_dead_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let create = |name: &str, age: Duration| {
            let path = folder.path().join(name);
            File::create(&path).unwrap().set_modified(SystemTime::now() - age).unwrap();
            path
        };
        let living = TempFile::new_in(folder.path()).unwrap();
        let dead = create(&format!("{}0123456789.tmp", *HOST_PREFIX), Duration::ZERO);
        let remote = create(".qvis-elsewher0123456789.tmp", Duration::from_secs(60));
        let remote_and_old = create(".qvis-elsewherabcdefghij.tmp", 2 * MAX_IDLE_AGE);
        let users = create(".qvis-notes.tmp", 2 * MAX_IDLE_AGE);
        TempFile::remove_abandoned(folder.path());
        assert!(living.file.path().exists() && remote.exists() && users.exists());
        assert!(!dead.exists() && !remote_and_old.exists());
    }
}
