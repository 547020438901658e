//! Stopping on a signal without losing finished work.
//!
//! The process ends as soon as the engine has no unsaved work. A stage that can checkpoint is such work, and so is
//! each artifact that is still being written.

use std::{
    io,
    sync::atomic::{AtomicI32, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXCPU},
    iterator::Signals,
    low_level,
};

use crate::{Engine, files::discard_temps};

/// Schedulers and `timeout` signal both the process and its group, so a quick repeat is no new request.
const ECHO: Duration = Duration::from_secs(1);

static SIGNAL: AtomicI32 = AtomicI32::new(0);

pub fn is_requested() -> bool {
    SIGNAL.load(SeqCst) != 0
}

/// Starts listening for the signals by which users, terminals and schedulers end a job.
pub fn listen(engine: Engine) -> io::Result<()> {
    // Under `nohup` a hang-up is ignored, and must stay so.
    let others = [SIGHUP, SIGUSR1, SIGXCPU].into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = Signals::new([SIGINT, SIGTERM].into_iter().chain(others))?;
    thread::Builder::new().spawn(move || {
        SIGNAL.store(signals.forever().next().unwrap_or(SIGTERM), SeqCst);
        let since = Instant::now();
        if engine.has_unsaved_work() {
            engine.note("stopping once the work so far is saved; signal again to stop at once");
        }
        while engine.has_unsaved_work() && !(signals.pending().count() > 0 && since.elapsed() > ECHO) {
            thread::sleep(Duration::from_millis(2));
        }
        exit(1)
    })?;
    Ok(())
}

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Ends the process at once: by the signal if one came, so that shells and Make see why.
///
/// Freeing gigabytes and unloading the CUDA driver piece by piece is work that the kernel does faster.
pub fn exit(status: i32) -> ! {
    let _no_more = discard_temps();
    if is_requested() {
        let _ = low_level::emulate_default_handler(SIGNAL.load(SeqCst));
    }
    low_level::exit(status)
}
