//! Searches for every row's neighbours, a batch of rows at a time.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use super::{
    Corpus, GraphParameters,
    builder::GraphBuilder,
    copies::search_past_copies,
    inverted_lists::{Routing, assign},
};
use crate::{
    artifact::{Centers, Graph, SearchSummary},
    device::Device,
    error::Result,
    stage::{Context, Monitor, rows::RowsInSpace},
    vectors::Vectors,
};

/// The lists are made before the probes are chosen. If one batch holds all rows, that pass keeps this
/// many probes, which most data finds enough.
const KEPT_PROBES: usize = 32;
/// A search that will take longer than this says so.
const LONG: Duration = Duration::from_secs(10);

/// Returns the given `rows` of the graph, which are the same whichever other rows are asked for with them.
pub fn search<D: Device>(
    device: &D,
    context: &Context,
    vectors: &Vectors,
    centers: &Centers,
    parameters: &GraphParameters,
    rows: Range<usize>,
) -> Result<Graph> {
    let (source, lists) = (RowsInSpace { vectors, space: &centers.space }, centers.vectors.rows());
    let code_bytes = centers.codebook.as_ref().map_or(0, |codebook| codebook.subspaces);
    let room = parameters.need_for(vectors.shape(), rows.len(), lists, code_bytes).spare(device, context)?;
    let mut corpus = Corpus::for_index(device, source, centers, room, parameters.k, parameters.index)?;
    let (routing, assignment, kept) = match parameters.index.nprobe() {
        None => (Routing::exact(&corpus), None, None),
        Some(nprobe) => {
            let (mut assignment, kept) = assign(&corpus, KEPT_PROBES.max(parameters.nearest_centers).min(lists))?;
            let routing = Routing::through_lists(&mut corpus, &mut assignment, parameters.k, nprobe, context.monitor)?;
            (routing, Some(assignment), kept)
        }
    };
    let search = SearchSummary {
        metric: centers.space.metric,
        lists,
        probes: routing.nprobe.unwrap_or(lists),
        recall: routing.recall,
    };

    let mut builder = GraphBuilder::new(rows.len(), parameters, context.monitor);
    let width = routing.nprobe.unwrap_or(0).max(parameters.nearest_centers);
    let (resumed, batch_rows) = (rows.start + builder.rows, corpus.batch_rows(width, routing.candidates));
    let is_one_batch = (resumed..rows.end) == (0..source.rows()) && batch_rows >= source.rows();
    let (mut kept, started) = (kept.filter(|kept| is_one_batch && kept.k >= width), Instant::now());
    for first in (resumed..rows.end).step_by(batch_rows) {
        let batch = first..rows.end.min(first + batch_rows);
        let queries = corpus.queries(batch.clone())?;
        let probes = kept.take().map_or_else(|| corpus.probe(&queries, width), Ok)?;
        builder.extend(&corpus, &queries, &probes, routing.nprobe)?;

        if first == resumed {
            announce(
                context.monitor,
                &search,
                started.elapsed().mul_f64((rows.end - batch.end) as f64 / batch.len() as f64),
            );
        }
        context.monitor.advance(builder.rows, rows.len())?;
        if builder.rows < rows.len() && context.monitor.checkpoint_due() {
            builder.save(context.monitor)?;
        }
    }
    let assign = |corpus: &Corpus<D>| assignment.map_or_else(|| Ok(assign(corpus, 1)?.0), Ok);
    let crowded = search_past_copies(corpus, assign, &builder.neighbors, rows.start, routing.nprobe.unwrap_or(0))?;
    Ok(builder.into_graph(crowded, search))
}

fn announce(monitor: &dyn Monitor, SearchSummary { probes, lists, recall, .. }: &SearchSummary, left: Duration) {
    if left > LONG {
        let left = humantime::format_duration(Duration::from_secs(left.as_secs()));
        monitor.note(&format!("searching {probes} of {lists} lists for a recall of {recall:.3}: about {left} more"));
    }
}
