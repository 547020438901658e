//! Collects the spans that say where a run's time went.

use std::{
    fmt,
    sync::{Arc, Mutex},
    time::Instant,
};

use tracing::{
    Subscriber,
    field::Field,
    span::{Attributes, Id},
};
use tracing_subscriber::{
    Layer,
    layer::{Context, SubscriberExt},
    registry::LookupSpan,
};

use crate::timing::{BACKGROUND, FOREGROUND};

#[derive(Clone, Debug)]
pub struct Span {
    pub name: String,
    /// These count seconds from the start of the process.
    pub start: f64,
    pub end: f64,
    pub is_background: bool,
}

#[derive(Clone)]
pub struct Timeline {
    origin: Instant,
    spans: Arc<Mutex<Vec<Span>>>,
}

impl Timeline {
    /// Starts collecting the spans of all threads.
    pub fn install(origin: Instant) -> Self {
        let timeline = Self { origin, spans: Arc::default() };
        let subscriber = tracing_subscriber::registry().with(timeline.clone());
        tracing::subscriber::set_global_default(subscriber).expect("the program has no other subscriber");
        timeline
    }

    /// Returns the seconds since the start of the process.
    pub fn now(&self) -> f64 {
        self.origin.elapsed().as_secs_f64()
    }

    /// Returns the spans that have ended, in order of their start.
    pub fn spans(&self) -> Vec<Span> {
        let mut spans = self.spans.lock().expect("no holder panics").clone();
        spans.sort_by(|a, b| a.start.total_cmp(&b.start));
        spans
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Timeline {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let Some(span) = context.span(id).filter(|span| [FOREGROUND, BACKGROUND].contains(&span.name())) else {
            return;
        };
        let mut name = String::new();
        // Such a span has only one field, which names the work.
        attributes.record(&mut |_: &Field, value: &dyn fmt::Debug| name = format!("{value:?}"));
        let start = self.now();
        span.extensions_mut().insert(Span { name, start, end: start, is_background: span.name() == BACKGROUND });
    }

    fn on_close(&self, id: Id, context: Context<S>) {
        if let Some(span) = context.span(&id).and_then(|span| span.extensions_mut().remove::<Span>()) {
            self.spans.lock().expect("no holder panics").push(Span { end: self.now(), ..span });
        }
    }
}
