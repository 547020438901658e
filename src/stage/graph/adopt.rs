//! A graph from neighbours that another program found.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    GraphParameters, SearchIndex,
    builder::{GraphBuilder, Ranking},
    corpus::{Corpus, without_themselves},
    lookup::Lookup,
    precomputed::DistanceUnit,
};
use crate::{
    artifact::{Centers, Graph, SearchSummary},
    device::{Device, MISSING},
    error::{Result, invalid},
    random::{Purpose, Random},
    stage::{Context, PrecomputedNeighbors, rows::RowsInSpace},
    vectors::{Faults, Vectors},
};

/// How many rows tell what the distances are, and the recall.
const SAMPLE: usize = 256;
/// How many rows one task takes.
const RUN: usize = 1024;

pub fn adopt<D: Device>(
    device: &D,
    context: &Context,
    vectors: &Vectors,
    centers: &Centers,
    precomputed: &PrecomputedNeighbors,
    parameters: &GraphParameters,
    rows: Range<usize>,
) -> Result<Graph> {
    let source = RowsInSpace { vectors, space: &centers.space };
    let (k, lists, note) = (parameters.k, centers.vectors.rows(), |line: &str| context.monitor.note(line));
    // Only the few rows that lack neighbours are searched for, so codes would save nothing.
    let index = parameters.index.nprobe().map_or(SearchIndex::Exact, |nprobe| SearchIndex::Ivf { nprobe });
    let parameters = &GraphParameters { index, rounds: Some(0), ..parameters.clone() };
    let sample = Random::new(0, Purpose::Recall).sample(SAMPLE, source.rows());
    let unit = precomputed.unit(source, &sample);
    match unit {
        DistanceUnit::Distances => {}
        DistanceUnit::Squares => note("the given distances are squares, so their roots are taken"),
        DistanceUnit::Unusable => note("the given neighbours' distances are measured from the vectors"),
    }
    let room = parameters.need_for(vectors.shape(), rows.len(), lists, 0).spare(device, context)?;

    let mut builder = GraphBuilder::new(rows.len(), parameters);
    let GraphBuilder { neighbors, centers: nearest, .. } = &mut builder;
    copy(precomputed, source, unit, rows.start, neighbors).map_err(|error| invalid!("in graph.neighbors, {error}"))?;

    let corpus = Corpus::for_index(device, source, centers, room, k, index)?;
    let batch_rows = corpus.batch_rows(nearest.width, 0.0);
    for first in (0..rows.len()).step_by(batch_rows) {
        let batch = first..rows.len().min(first + batch_rows);
        let probes = corpus.probe(&corpus.queries(rows.start + batch.start..rows.start + batch.end)?, nearest.width)?;
        probes.read_into(device, nearest.width, nearest.rows(batch.clone()))?;
        context.monitor.advance(batch.end, rows.len())?;
    }
    nearest.convert(source.space);
    let recall = recall(&corpus, precomputed, unit, &sample, k)?;

    let is_short = |row: &usize| neighbors.ids[(row - rows.start + 1) * k - 1] == MISSING;
    let short = Vec::from_iter(rows.clone().filter(is_short).map(|row| row as u32));
    if !short.is_empty() {
        note(&format!("{} rows were given fewer than {k} neighbours, so qvis searches for theirs", short.len()));
        let hits = Lookup::new(corpus, None, k, index, context.monitor)?.nearest(source, &short, k + 1)?;
        let (ids, squares) = without_themselves(&short, k, &hits.ids, &hits.squares);
        for (&row, hits) in short.iter().zip(ids.chunks(k).zip(squares.chunks(k))) {
            let (ids, distances) = neighbors.rows(row as usize - rows.start..row as usize - rows.start + 1);
            ids.copy_from_slice(hits.0);
            distances.iter_mut().zip(hits.1).for_each(|(distance, &square)| *distance = source.space.distance(square));
        }
    }
    Ok(builder
        .into_graph(Vec::new(), SearchSummary { metric: source.space.metric, lists, probes: 0, rounds: 0, recall }))
}

/// Fills `neighbors` with the given rows from `first` on, and pads those that are short with [`MISSING`].
fn copy(
    precomputed: &PrecomputedNeighbors,
    source: RowsInSpace,
    unit: DistanceUnit,
    first: usize,
    neighbors: &mut Ranking,
) -> Result<()> {
    let k = neighbors.width;
    let runs = neighbors.ids.par_chunks_mut(RUN * k).zip(neighbors.distances.par_chunks_mut(RUN * k)).enumerate();
    let faults = runs.map_init(Vec::new, |scratch, (run, (ids, distances))| {
        let mut faults = Faults::default();
        for (row, (ids, distances)) in (first + run * RUN..).zip(ids.chunks_mut(k).zip(distances.chunks_mut(k))) {
            let mut ranked = precomputed
                .ranked(source, unit, row, scratch)
                .map_err(|fault| faults.add(row, || fault))
                .unwrap_or_default();
            ranked.resize(k, (0.0, MISSING));
            (0..k).for_each(|rank| (distances[rank], ids[rank]) = ranked[rank]);
        }
        faults
    });
    let mut all = Faults::default();
    faults.collect::<Vec<_>>().into_iter().for_each(|faults| all.append(faults, 0));
    all.check()
}

/// Returns the share of the `sample`'s given neighbours that are no farther than the true k-th.
fn recall<D: Device>(
    corpus: &Corpus<D>,
    precomputed: &PrecomputedNeighbors,
    unit: DistanceUnit,
    sample: &[u32],
    k: usize,
) -> Result<f64> {
    let (source, (truth, _)) = (corpus.source(), corpus.search_rows(sample, k, None)?);
    let hits = |(&row, truth): (&u32, &[u32])| {
        let ranked = precomputed.ranked(source, unit, row as usize, &mut Vec::new()).unwrap_or_default();
        let ids = Vec::from_iter(truth[k - 1..].iter().copied().chain(ranked.into_iter().take(k).map(|(_, id)| id)));
        let squares = source.squares(row as usize, &ids, &mut Vec::new());
        squares[1..].iter().filter(|&&square| square <= squares[0]).count()
    };
    Ok(sample.par_iter().zip(truth.par_chunks(k)).map(hits).sum::<usize>() as f64 / truth.len() as f64)
}
