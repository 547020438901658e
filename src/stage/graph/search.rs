//! Searches for every row's neighbours.

use std::ops::Range;

use super::{
    Corpus, GraphParameters,
    assignment::Assignment,
    builder::GraphBuilder,
    copies::search_past_copies,
    inverted_lists::{Routing, probe_on},
    passes::{GraphPass, Passes},
};
use crate::{
    artifact::{Centers, Graph, SearchSummary},
    device::{Device, LINK_BYTES, top_k_bytes},
    error::Result,
    stage::{Context, rows::RowsInSpace},
    vectors::Vectors,
};

/// The lists are made before the probes are chosen. If the device has room, that pass keeps this many probes,
/// which most data finds enough.
const KEPT_PROBES: usize = 32;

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
            let width = KEPT_PROBES.max(parameters.nearest_centers).min(lists);
            let is_plain = source.space.is_symmetric() && !corpus.is_coded();
            let row_bytes = top_k_bytes(width) + top_k_bytes(parameters.k) + LINK_BYTES;
            let (mut assignment, kept) = match is_plain && corpus.reserve(source.rows() * row_bytes) {
                true => Assignment::with_probes(&corpus, width).map(|(assignment, kept)| (assignment, Some(kept)))?,
                false => (Assignment::new(&corpus)?, None),
            };
            let effort = (nprobe, parameters.rounds);
            let routing = Routing::through_lists(&mut corpus, &mut assignment, parameters.k, effort, context.monitor)?;
            (routing, Some(assignment), kept)
        }
    };
    let lists_of_rows = assignment.as_ref().map_or(&[][..], |assignment| &assignment.lists);
    let passes = Passes::new(&mut corpus, &routing, lists_of_rows, rows.clone(), kept.is_some(), context.monitor)?;
    let held = passes.held();
    let mut builder = GraphBuilder::new(held.len(), parameters);
    let GraphPass { nprobe, round, recall, .. } = passes.run(&mut builder, kept)?;
    drop(passes);
    builder.keep(rows.start - held.start..rows.end - held.start);

    let (k, (ids, squares)) = (parameters.k, builder.neighbors.rows(0..rows.len()));
    probe_on(k, routing.nprobe.and(Some(nprobe)), ids, squares, |short, nprobe| {
        corpus.search_rows(&Vec::from_iter(short.iter().map(|query| (rows.start + query) as u32)), k, Some(nprobe))
    })?;
    builder.neighbors.convert(source.space);
    builder.centers.convert(source.space);
    let assign = |corpus: &Corpus<D>| assignment.map_or_else(|| Assignment::new(corpus), Ok);
    let crowded = search_past_copies(corpus, assign, &builder.neighbors, rows.start, nprobe)?;
    let probes = if routing.nprobe.is_some() { nprobe } else { lists };
    let summary = SearchSummary { metric: centers.space.metric, lists, probes, rounds: round, recall };
    Ok(builder.into_graph(crowded, summary))
}
