//! Memory-mapped files.

use std::{
    fs::File,
    io::Read,
    path::Path,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use bytes::Bytes;
use memmap2::{Mmap, UncheckedAdvice};

use crate::error::{IoContext, Result};

/// Pages are released so many bytes at a time, since no thread can map memory meanwhile.
const RELEASED_AT_ONCE: usize = 8 << 20;

/// These tell a file's bytes from any others.
static MAPPINGS: Mutex<Vec<Weak<Mmap>>> = Mutex::new(Vec::new());

struct Mapping(Arc<Mmap>);

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Maps a file, or reads it whole if it is a pipe. `Buffer::from` takes the result without a copy.
pub fn map_file(path: &Path) -> Result<Bytes> {
    let mut file = File::open(path).reading(path)?;
    if !file.metadata().reading(path)?.is_file() {
        let mut bytes = vec![];
        file.read_to_end(&mut bytes).reading(path)?;
        return Ok(bytes.into());
    }
    map_open_file(&file).reading(path)
}

pub fn map_open_file(file: &File) -> std::io::Result<Bytes> {
    // SAFETY: the mapping is read-only, and qvis never writes to a file that it has mapped. It cannot stop another
    // program from doing so, but a run whose input has changed publishes nothing.
    let mapping = Arc::new(unsafe { Mmap::map(file) }?);
    if mapping.len() >= RELEASED_AT_ONCE {
        let mut mappings = MAPPINGS.lock().expect("no holder panics");
        mappings.retain(|mapping| mapping.strong_count() > 0);
        mappings.push(Arc::downgrade(&mapping));
    }
    Ok(Bytes::from_owner(Mapping(mapping)))
}

/// Unmaps the pages of these bytes if they are a large file's, until they are read again. That can take 30 ms a
/// gigabyte, which would otherwise be added to the end of the process.
pub fn release_pages(bytes: &[u8]) {
    let holds = |mapping: &Arc<Mmap>| mapping.as_ptr_range().contains(&bytes.as_ptr());
    let mapping = MAPPINGS.lock().expect("no holder panics").iter().filter_map(Weak::upgrade).find(holds);
    let Some(mapping) = mapping else { return };
    for piece in bytes.chunks(RELEASED_AT_ONCE) {
        let offset = piece.as_ptr().addr() - mapping.as_ptr().addr();
        // SAFETY: the mapping is shared and read-only, so its pages come back as they were. A refusal costs only speed.
        let _ = unsafe { mapping.unchecked_advise_range(UncheckedAdvice::DontNeed, offset, piece.len()) };
    }
}

/// Installs a handler that ends the process with a message and status 2 on SIGBUS. Reading a mapping beyond the end of
/// its file raises that signal, and a program that saves over an input starts by truncating it.
pub fn report_truncation() {
    extern "C" fn report(_signal: libc::c_int) {
        const MESSAGE: &str = "error: an input changed while qvis was using it, or its disk failed: \
                               run again once it is complete\n";
        static REPORTED: AtomicBool = AtomicBool::new(false);
        // Only the first thread reports. Any other returns and faults again, until the first has ended the process.
        if !REPORTED.swap(true, Ordering::SeqCst) {
            // SAFETY: both calls are safe in a signal handler, and the message is static.
            unsafe {
                libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
                libc::_exit(2);
            }
        }
    }
    // SAFETY: the handler makes only async-signal-safe calls. signal-hook is not used, because it would first call
    // Rust's own handler, which restores the default, and a second faulting thread would then end the process without a
    // message.
    unsafe { libc::signal(libc::SIGBUS, report as extern "C" fn(_) as libc::sighandler_t) };
}

#[cfg(test)]
#[test]
fn releasing_pages_changes_no_bytes() {
    let (bytes, mut file) = (vec![7; 2 * RELEASED_AT_ONCE], tempfile::tempfile().unwrap());
    std::io::Write::write_all(&mut file, &bytes).unwrap();
    let mapped = map_open_file(&file).unwrap();
    // Memory that is no file's would come back as zeros.
    [&mapped[5..], &bytes[5..]].into_iter().for_each(release_pages);
    assert!(mapped.iter().chain(&bytes).all(|&byte| byte == 7));
}
