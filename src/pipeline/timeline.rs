//! Where a run's time went.

use std::{sync::Mutex, time::Instant};

#[derive(Clone, Debug)]
pub struct Span {
    pub name: String,
    /// Seconds since the process began.
    pub start: f64,
    pub end: f64,
    /// Whether it ran behind other work, and so kept nobody waiting.
    pub background: bool,
}

pub struct Timeline {
    origin: Instant,
    spans: Mutex<Vec<Span>>,
}

impl Timeline {
    pub fn new(origin: Instant) -> Self {
        Self { origin, spans: Mutex::default() }
    }

    pub fn now(&self) -> f64 {
        self.origin.elapsed().as_secs_f64()
    }

    pub fn time<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        self.span(name.into(), false, work)
    }

    pub fn time_behind<T>(&self, name: String, work: impl FnOnce() -> T) -> T {
        self.span(name, true, work)
    }

    /// In order of their start.
    pub fn spans(&self) -> Vec<Span> {
        let mut spans = self.spans.lock().expect("no holder panics").clone();
        spans.sort_by(|a, b| a.start.total_cmp(&b.start));
        spans
    }

    fn span<T>(&self, name: String, background: bool, work: impl FnOnce() -> T) -> T {
        let start = self.now();
        let result = work();
        let span = Span { name, start, end: self.now(), background };
        self.spans.lock().expect("no holder panics").push(span);
        result
    }
}
