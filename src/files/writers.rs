//! Whether a file can change without its times changing.
//!
//! A write through a shared mapping, as `numpy.memmap` makes, updates the times only when it dirties a clean page. So
//! edits can hide for as long as the writer's pages stay dirty, and always in a file system that lives in memory.

use std::{fs::File, path::Path};

/// What is known of the programs that may write to a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writers {
    /// Nothing has it open for writing, so the next edit will show.
    None,
    /// Something has it open for writing.
    Present,
    /// The system does not say. Once its pages have been written back, the next edit will show.
    Unknown,
    /// Its file system lives in memory, and never sees a write through a mapping.
    Unseen,
}

impl Writers {
    #[cfg(target_os = "linux")]
    pub fn of(path: &Path) -> Self {
        use std::os::fd::AsRawFd;
        /// From the kernel's `magic.h`: tmpfs, ramfs and hugetlbfs.
        const IN_MEMORY: [u32; 3] = [0x0102_1994, 0x8584_58f6, 0x9584_58f6];
        /// Under an overlay, a mapping outlives the open file that a lease would notice.
        const OVERLAY: u32 = 0x794c_7630;
        const F_SETSIG: libc::c_int = 10;

        let Ok(file) = File::open(path) else { return Self::Unknown };
        let system = rustix::fs::fstatfs(&file).map_or(0, |system| system.f_type as u32);
        // A read lease is granted only if nothing has the file open for writing, and ends when `file` is closed. A writer
        // that comes in between causes a signal, so that is first changed to one which is ignored.
        // SAFETY: the descriptor is open, and neither call takes a pointer.
        let is_leased = unsafe {
            libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
                && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
        };
        let is_open = !is_leased && std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN);
        match system {
            // NFS refuses a lease in the same way when it has no delegation for the file.
            _ if is_open && system != rustix::fs::NFS_SUPER_MAGIC as u32 => Self::Present,
            _ if IN_MEMORY.contains(&system) => Self::Unseen,
            _ if is_leased && system != OVERLAY => Self::None,
            _ => Self::Unknown,
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of(_path: &Path) -> Self {
        Self::Unknown
    }
}

/// Writes a file's dirty pages back, so that the next write to any of them shows in its times.
pub fn write_back(path: &Path) {
    // A file system that cannot do so is read-only.
    let _ = File::open(path).and_then(|file| file.sync_data());
}
