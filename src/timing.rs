//! Spans that say where a run's time goes. Any `tracing` subscriber can collect them.

/// The name of the spans that the run waits for. Their field `name` says what the work is.
pub const FOREGROUND: &str = "foreground";
/// The name of the spans that overlap other work, and that the run does not wait for.
pub const BACKGROUND: &str = "background";

/// Runs `work` within a [`FOREGROUND`] span.
pub fn timed<T>(name: &str, work: impl FnOnce() -> T) -> T {
    tracing::info_span!(FOREGROUND, name = %name).in_scope(work)
}

/// Runs `work` within a [`BACKGROUND`] span.
pub fn timed_in_background<T>(name: &str, work: impl FnOnce() -> T) -> T {
    tracing::info_span!(BACKGROUND, name = %name).in_scope(work)
}
