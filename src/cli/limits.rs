//! Ends the program with a message, and not by a signal, when it meets a limit of the process.

use rustix::process::{Resource, getrlimit};

/// Installs the handlers. This must be called before the process has a second thread.
pub fn report_limits() {
    // SAFETY: ignoring a signal is always sound, and the handler makes only async-signal-safe calls.
    unsafe {
        // A write past the limit on a file's size then fails, as one to a full disk does.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::signal(libc::SIGABRT, report_lack_of_memory as extern "C" fn(_) as libc::sighandler_t);
    }
    // glibc reserves 64 MiB of address space for each thread's arena, which counts against `ulimit -v`.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if getrlimit(Resource::As).current.is_some() {
        // SAFETY: no other thread exists to allocate meanwhile.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Reports the abort by which Rust answers a failed allocation. Any other abort proceeds once this handler returns.
extern "C" fn report_lack_of_memory(_signal: libc::c_int) {
    const MESSAGE: &str =
        "error: out of memory: raise the limit of the process, or give qvis a lower one with --memory\n";
    if std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM) {
        // SAFETY: both calls are safe in a signal handler, and the message is static.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
    }
}
