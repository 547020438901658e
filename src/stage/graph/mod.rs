//! Stage 2: each point's nearest points and centers.

mod adopt;
mod coded;
mod corpus;
mod lookup;
mod probes;

use std::{
    hash::{DefaultHasher, Hasher},
    ops::Range,
    time::{Duration, Instant},
};

pub use adopt::{Given, run as adopt};
pub use corpus::Corpus;
use corpus::Queries;
pub use lookup::Lookup;
use rayon::prelude::*;

use super::{Context, Monitor, memory};
use crate::{
    artifact::{Centers, Graph, Search},
    device::{Device, Groups, MISSING, Nearest, Scan, zeroed},
    error::{Result, invalid},
    input::Vectors,
    matrix::Matrix,
    settings::{GraphSettings, Index},
    stage::source::Source,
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
    let room = need.spare(device, context);
    let mut corpus = match (settings.index, codebook) {
        (Index::Exact, _) => Corpus::new(device, source, &centers.vectors, room, settings.k, 0.0)?,
        (Index::Ivf, _) => Corpus::new(device, source, &centers.vectors, room, settings.k, Scan::<D>::USUAL_TOLERANCE)?,
        (Index::IvfPq, Some(codebook)) => Corpus::coded(device, source, &centers.vectors, codebook, room, settings)?,
        (Index::IvfPq, None) => {
            return Err(invalid!(
                "graph.index is ivf_pq, but the centers have no codebook: make them with quantize.code_bytes above 0"
            ));
        }
    };

    let mut search = Search { metric: centers.space.metric, lists, probes: lists, recall: 1.0 };
    let (mut kept, mut work) = (None, source.rows() as f64);
    if settings.index != Index::Exact {
        let mut assignment;
        (assignment, kept) = assign(&corpus, KEPT_PROBES.max(settings.nearest_centers).min(lists))?;
        let length = drop_surplus_copies(source, &mut assignment, lists, settings.k + 1);
        corpus.index(&assignment)?;
        (search.probes, search.recall) = probes::choose(&corpus, &assignment, length, settings, context.monitor)?;
        work = length * search.probes as f64;
    }
    let depth = (settings.index != Index::Exact).then_some(search.probes);
    let width = depth.unwrap_or(0).max(settings.nearest_centers);
    let kept = kept.filter(|kept| kept.k >= width && rows.len() == source.rows());

    let mut found = Found::new(rows.len(), settings, context.monitor);
    let batch_rows = corpus.batch_rows(width, work);
    let (started, mut kept, mut told) =
        (Instant::now(), kept.filter(|_| found.rows == 0 && batch_rows >= rows.len()), false);
    while found.rows < rows.len() {
        let first = rows.start + found.rows;
        let batch = first..rows.end.min(first + batch_rows);
        let queries = corpus.queries(batch.clone())?;
        let probes = kept.take().map_or_else(|| corpus.probe(&queries, width), Ok)?;
        found.extend(&corpus, &queries, &probes, depth)?;

        let left = started.elapsed().mul_f64((rows.end - batch.end) as f64 / batch.len() as f64);
        if !std::mem::replace(&mut told, true) && left > LONG {
            let Search { probes, recall, .. } = search;
            let left = indicatif::HumanDuration(left);
            context
                .monitor
                .note(&format!("searching {probes} of {lists} lists for a recall of {recall:.3}: about {left} more"));
        }
        context.monitor.advance(found.rows, rows.len());
        if found.rows < rows.len() && context.monitor.checkpoint_due() {
            found.save(context.monitor)?;
        }
    }
    Ok(found.into_graph(search))
}

/// Each row's nearest center; and its `depth` nearest, if one batch holds them all.
fn assign<D: Device>(corpus: &Corpus<D>, depth: usize) -> Result<(Vec<u32>, Option<Nearest<D>>)> {
    let (rows, batch_rows) = (corpus.source.rows(), corpus.batch_rows(depth, 0.0));
    if batch_rows >= rows {
        let probes = corpus.probe(&corpus.block(0..rows)?, depth)?;
        return Ok((probes.read(corpus.device, 1)?.0, corpus.source.space.is_symmetric().then_some(probes)));
    }
    let (mut assignment, mut squares) = (zeroed(rows), zeroed(batch_rows));
    for (first, nearest) in (0..).step_by(batch_rows).zip(assignment.chunks_mut(batch_rows)) {
        let probes = corpus.probe(&corpus.block(first..first + nearest.len())?, 1)?;
        probes.read_into(corpus.device, 1, (nearest, &mut squares), |square| square)?;
    }
    Ok((assignment, None))
}

/// Takes out of the long lists all but the first `keep` copies of any row, and returns the length of the
/// average row's list.
///
/// Ties break by id, so later copies are nobody's neighbours; left in, their list would cost its length squared.
fn drop_surplus_copies(source: Source, assignment: &mut [u32], lists: usize, keep: usize) -> f64 {
    let long = (4 * assignment.len() / lists).max(8 * keep);
    let fingerprint = |values: &mut Vec<f32>, &row: &u32| {
        source.fill(|row| row, row as usize, values);
        let mut hasher = DefaultHasher::new();
        hasher.write(bytemuck::cast_slice(values));
        (hasher.finish(), row)
    };
    let mut work = 0.0;
    for list in Groups::new(assignment.len(), lists, |row| [assignment[row]]).iter() {
        let mut length = list.len();
        if length > long {
            let mut rows: Vec<_> = list.par_iter().map_init(|| vec![0.0; source.width()], fingerprint).collect();
            rows.par_sort_unstable();
            for (_, row) in rows.chunk_by(|a, b| a.0 == b.0).flat_map(|copies| copies.iter().skip(keep)) {
                assignment[*row as usize] = MISSING;
                length -= 1;
            }
        }
        work += list.len() as f64 * length as f64;
    }
    work / assignment.len() as f64
}

/// The graph's first `rows` rows.
struct Found {
    rows: usize,
    /// The neighbours, then the centers.
    tables: [Ranking; 2],
}

struct Ranking {
    width: usize,
    ids: Vec<u32>,
    distances: Vec<f32>,
}

impl Ranking {
    fn rows(&mut self, rows: Range<usize>) -> (&mut [u32], &mut [f32]) {
        let values = rows.start * self.width..rows.end * self.width;
        (&mut self.ids[values.clone()], &mut self.distances[values])
    }
}

impl Found {
    /// Room for `rows` rows, holding those of the last checkpoint.
    fn new(rows: usize, settings: &GraphSettings, monitor: &dyn Monitor) -> Self {
        let ranking = |width| Ranking { width, ids: zeroed(rows * width), distances: zeroed(rows * width) };
        let mut found = Self { rows: 0, tables: [settings.k, settings.nearest_centers].map(ranking) };
        for (table, parts) in found.tables.iter_mut().zip(monitor.restore().unwrap_or_default().chunks_exact(2)) {
            found.rows = parts[0].typed_data::<u32>().len() / table.width;
            let (ids, distances) = table.rows(0..found.rows);
            ids.copy_from_slice(parts[0].typed_data());
            distances.copy_from_slice(parts[1].typed_data());
        }
        found
    }

    fn into_graph(self, search: Search) -> Graph {
        let [(neighbors, distances), (centers, center_distances)] =
            self.tables.map(|table| (Matrix::new(table.ids, table.width), Matrix::new(table.distances, table.width)));
        Graph { neighbors, distances, centers, center_distances, search }
    }

    fn save(&mut self, monitor: &dyn Monitor) -> Result<()> {
        let tables = self.tables.iter_mut().map(|table| table.rows(0..self.rows));
        let parts =
            tables.flat_map(|(ids, distances)| [bytemuck::cast_slice(&*ids), bytemuck::cast_slice(&*distances)]);
        monitor.save(&parts.collect::<Vec<_>>())
    }

    /// Searches for the next batch, in `depth` lists each or in all.
    fn extend<D: Device>(
        &mut self,
        corpus: &Corpus<D>,
        queries: &Queries<D>,
        probes: &Nearest<D>,
        depth: Option<usize>,
    ) -> Result<()> {
        let [neighbors, centers] = &mut self.tables;
        let (k, batch) = (neighbors.width, self.rows..self.rows + queries.len());
        let unit = |square| corpus.source.space.distance(square);
        let (first, (ids, distances)) =
            (queries.first_id.expect("a batch is a range of rows"), neighbors.rows(batch.clone()));
        corpus.search_into(
            (queries, |index| first + index),
            depth.map(|depth| (probes, depth)),
            (ids, distances),
            unit,
        )?;
        probes.read_into(corpus.device, centers.width, centers.rows(batch.clone()), unit)?;
        self.rows = batch.end;

        // Rows whose lists held fewer than k probe on.
        let Some(mut depth) = depth else { return Ok(()) };
        loop {
            let short = ids.par_chunks(k).enumerate().filter(|(_, ids)| ids[k - 1] == MISSING);
            let short: Vec<u32> = short.map(|(index, _)| (first + index) as u32).collect();
            if short.is_empty() {
                return Ok(());
            }
            depth *= 4;
            let (deeper, squares) = corpus.search_rows(&short, k, Some(depth))?;
            for (&row, (deeper, squares)) in short.iter().zip(deeper.chunks(k).zip(squares.chunks(k))) {
                let at = (row as usize - first) * k;
                ids[at..][..k].copy_from_slice(deeper);
                distances[at..][..k].iter_mut().zip(squares).for_each(|(distance, &square)| *distance = unit(square));
            }
        }
    }
}
