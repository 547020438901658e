//! Feeds one reader, which the file name in `QVIS_FUZZ_NAME` picks. fuzz/run does so for each.

#![no_main]

use std::{panic, sync::LazyLock};

static NAME: LazyLock<String> = LazyLock::new(|| {
    // A library that panics on a damaged file gives an ordinary error. Only our own panics are faults.
    let abort = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if info.location().is_some_and(|place| place.file().starts_with("src/")) {
            abort(info);
        }
    }));
    std::env::var("QVIS_FUZZ_NAME").expect("QVIS_FUZZ_NAME is set")
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(qvis::read_all(&NAME, bytes)));
