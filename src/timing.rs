//! Spans that say where a run's time goes. Any `tracing` subscriber can collect them.

/// The name of a span that the run waits for. Its field `name` says for what.
pub const FOREGROUND: &str = "foreground";
/// The name of a span that runs behind other work, and so keeps nobody waiting.
pub const BACKGROUND: &str = "background";

pub fn timed<T>(name: &str, work: impl FnOnce() -> T) -> T {
    tracing::info_span!(FOREGROUND, name = %name).in_scope(work)
}

pub fn timed_in_background<T>(name: &str, work: impl FnOnce() -> T) -> T {
    tracing::info_span!(BACKGROUND, name = %name).in_scope(work)
}
