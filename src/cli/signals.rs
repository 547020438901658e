//! Stops the program on a signal, without losing finished work.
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

use crate::{Engine, files::remove_temp_files};

/// Schedulers and `timeout` signal both the process and its group, so a repeat within this time is no new request.
const REPEAT_WINDOW: Duration = Duration::from_secs(1);

/// This holds the first signal that came, or 0.
static SIGNAL: AtomicI32 = AtomicI32::new(0);

pub fn is_stop_requested() -> bool {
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
        while engine.has_unsaved_work() {
            // Counting drains the pending signals, so an early repeat is forgotten.
            if signals.pending().count() > 0 && since.elapsed() > REPEAT_WINDOW {
                break;
            }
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

/// Ends the process at once. If a signal came, the process dies by it, so that shells and Make see why.
///
/// No destructors run, since the kernel frees the memory and unloads the CUDA driver faster than they would.
pub fn exit(status: i32) -> ! {
    // While the guard lives, no other thread can make another temporary file.
    let _guard = remove_temp_files();
    if is_stop_requested() {
        let _ = low_level::emulate_default_handler(SIGNAL.load(SeqCst));
    }
    low_level::exit(status)
}
