//! Detection of files that can change without a change in their timestamps.
//!
//! A write through a shared mapping, such as `numpy.memmap` makes, updates the timestamps only when it dirties a clean
//! page. Edits can therefore go unnoticed for as long as the writer's pages stay dirty, and for ever in a file system
//! that lives in memory.

use std::{fs::File, path::Path};

/// This says what is known of the programs that may write to a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writers {
    /// No program has the file open for writing, so the next edit will update its timestamps.
    None,
    /// Some program has the file open for writing.
    Present,
    /// The system does not say. Once the file's pages have been written back, the next edit will update its timestamps.
    Unknown,
    /// The file system lives in memory, and never notices a write through a mapping.
    Undetectable,
}

impl Writers {
    #[cfg(target_os = "linux")]
    pub fn of(path: &Path) -> Self {
        use std::os::fd::AsRawFd;
        /// These are the magic numbers of tmpfs, ramfs and hugetlbfs, from the kernel's `magic.h`.
        const IN_MEMORY: [u32; 3] = [0x0102_1994, 0x8584_58f6, 0x9584_58f6];
        /// This is the magic number of overlayfs, where a mapping outlives the open file that a lease would notice.
        const OVERLAY: u32 = 0x794c_7630;
        const F_SETSIG: libc::c_int = 10;

        let Ok(file) = File::open(path) else { return Self::Unknown };
        let file_system = rustix::fs::fstatfs(&file).map_or(0, |status| status.f_type as u32);
        // A read lease is granted only if no program has the file open for writing, and it ends when `file` is closed.
        // A writer that opens the file meanwhile causes a signal, so the signal is first changed to SIGURG, which is
        // ignored by default.
        // SAFETY: the descriptor is open, and neither call takes a pointer.
        let is_leased = unsafe {
            libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
                && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
        };
        let is_open = !is_leased && std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN);
        // NFS refuses a lease in the same way when it has no delegation for the file.
        if is_open && file_system != rustix::fs::NFS_SUPER_MAGIC as u32 {
            Self::Present
        } else if IN_MEMORY.contains(&file_system) {
            Self::Undetectable
        } else if is_leased && file_system != OVERLAY {
            Self::None
        } else {
            Self::Unknown
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of(_path: &Path) -> Self {
        Self::Unknown
    }
}

/// Writes a file's dirty pages back, so that the next write to any of them updates its timestamps.
pub fn write_back(path: &Path) {
    // A failure is harmless, because a file system that cannot sync is read-only.
    let _ = File::open(path).and_then(|file| file.sync_data());
}
