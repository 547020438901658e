//! Memory-mapped files.

use std::{
    fs::File,
    io::Read,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use bytes::Bytes;

use crate::error::{IoContext, Result};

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
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(file) }?))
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
