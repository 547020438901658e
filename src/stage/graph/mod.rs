//! Stage 2: each point's nearest points and centers.

mod adopt;
mod coded;
mod corpus;
mod found;
mod given;
mod lists;
mod lookup;
mod probes;

use std::{
    ops::Range,
    time::{Duration, Instant},
};

pub use self::{adopt::run as adopt, corpus::Corpus, given::Given, lookup::Lookup};
use self::{
    found::Found,
    lists::{Routing, assign},
};
use super::{Context, Monitor, memory, source::Source};
use crate::{
    artifact::{Centers, Graph, Search},
    device::Device,
    error::Result,
    input::Vectors,
    settings::{GraphSettings, Index},
};

/// The lists are made before the probes are chosen. If one batch holds all rows, that pass keeps this
/// many probes, which most data finds enough.
const KEPT_PROBES: usize = 32;
/// A search that will take longer than this says so.
const LONG: Duration = Duration::from_secs(10);

pub fn run<D: Device>(
    device: &D,
    context: &Context,
    vectors: &Vectors,
    centers: &Centers,
    settings: &GraphSettings,
    rows: Range<usize>,
) -> Result<Graph> {
    let (source, lists) = (Source { vectors, space: &centers.space }, centers.vectors.rows());
    let codebook = centers.codebook.as_ref().filter(|_| settings.index == Index::IvfPq);
    let need =
        memory::graph(vectors.shape(), rows.len(), lists, codebook.map_or(0, |codebook| codebook.subspaces), settings);
    need.check(device, context)?;
    let mut corpus = Corpus::for_index(device, source, centers, need.spare(device, context), settings)?;
    let (routing, kept) = match settings.index {
        Index::Exact => (Routing::exact(&corpus), None),
        _ => {
            let (assignment, kept) = assign(&corpus, KEPT_PROBES.max(settings.nearest_centers).min(lists))?;
            (Routing::through_lists(&mut corpus, assignment, settings, context.monitor)?, kept)
        }
    };
    let search =
        Search { metric: centers.space.metric, lists, probes: routing.nprobe.unwrap_or(lists), recall: routing.recall };

    let mut found = Found::new(rows.len(), settings, context.monitor);
    let width = routing.nprobe.unwrap_or(0).max(settings.nearest_centers);
    let (resumed, batch_rows) = (rows.start + found.rows, corpus.batch_rows(width, routing.candidates));
    let is_one_batch = (resumed..rows.end) == (0..source.rows()) && batch_rows >= source.rows();
    let (mut kept, started) = (kept.filter(|kept| is_one_batch && kept.k >= width), Instant::now());
    for first in (resumed..rows.end).step_by(batch_rows) {
        let batch = first..rows.end.min(first + batch_rows);
        let queries = corpus.queries(batch.clone())?;
        let probes = kept.take().map_or_else(|| corpus.probe(&queries, width), Ok)?;
        found.extend(&corpus, &queries, &probes, routing.nprobe)?;

        if first == resumed {
            announce(
                context.monitor,
                &search,
                started.elapsed().mul_f64((rows.end - batch.end) as f64 / batch.len() as f64),
            );
        }
        context.monitor.advance(found.rows, rows.len());
        if found.rows < rows.len() && context.monitor.checkpoint_due() {
            found.save(context.monitor)?;
        }
    }
    Ok(found.into_graph(search))
}

fn announce(monitor: &dyn Monitor, Search { probes, lists, recall, .. }: &Search, left: Duration) {
    if left > LONG {
        let left = indicatif::HumanDuration(left);
        monitor.note(&format!("searching {probes} of {lists} lists for a recall of {recall:.3}: about {left} more"));
    }
}
