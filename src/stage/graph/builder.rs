//! A graph as it is filled in, a batch of rows at a time.

use std::ops::Range;

use super::{
    GraphParameters,
    corpus::{Corpus, Queries},
    inverted_lists::probe_on,
};
use crate::{
    artifact::{CrowdedRow, Graph, SearchSummary},
    device::{Device, TopK, zeroed},
    error::Result,
    matrix::Matrix,
    stage::Monitor,
};

/// A graph whose first `rows` rows are done.
pub struct GraphBuilder {
    pub rows: usize,
    pub neighbors: Ranking,
    pub centers: Ranking,
}

/// Each row has `width` ids, nearest first, and their distances.
pub struct Ranking {
    pub width: usize,
    pub ids: Vec<u32>,
    pub distances: Vec<f32>,
}

impl Ranking {
    pub fn rows(&mut self, rows: Range<usize>) -> (&mut [u32], &mut [f32]) {
        let values = rows.start * self.width..rows.end * self.width;
        (&mut self.ids[values.clone()], &mut self.distances[values])
    }
}

impl GraphBuilder {
    /// Makes room for `rows` rows, and fills in those of the last checkpoint.
    pub fn new(rows: usize, parameters: &GraphParameters, monitor: &dyn Monitor) -> Self {
        let ranking = |width| Ranking { width, ids: zeroed(rows * width), distances: zeroed(rows * width) };
        let mut builder =
            Self { rows: 0, neighbors: ranking(parameters.k), centers: ranking(parameters.nearest_centers) };
        for (table, parts) in [&mut builder.neighbors, &mut builder.centers]
            .into_iter()
            .zip(monitor.restore().unwrap_or_default().chunks_exact(2))
        {
            builder.rows = parts[0].typed_data::<u32>().len() / table.width;
            let (ids, distances) = table.rows(0..builder.rows);
            ids.copy_from_slice(parts[0].typed_data());
            distances.copy_from_slice(parts[1].typed_data());
        }
        builder
    }

    pub fn into_graph(self, crowded: Vec<CrowdedRow>, search: SearchSummary) -> Graph {
        let Self { neighbors, centers, .. } = self;
        Graph {
            neighbors: Matrix::new(neighbors.ids, neighbors.width),
            distances: Matrix::new(neighbors.distances, neighbors.width),
            centers: Matrix::new(centers.ids, centers.width),
            center_distances: Matrix::new(centers.distances, centers.width),
            crowded,
            search,
        }
    }

    pub fn save(&mut self, monitor: &dyn Monitor) -> Result<()> {
        let tables = [&mut self.neighbors, &mut self.centers].into_iter().map(|table| table.rows(0..self.rows));
        let parts =
            tables.flat_map(|(ids, distances)| [bytemuck::cast_slice(&*ids), bytemuck::cast_slice(&*distances)]);
        monitor.save(&parts.collect::<Vec<_>>())
    }

    /// Searches for the next batch, in `nprobe` lists each or in all.
    pub fn extend<D: Device>(
        &mut self,
        corpus: &Corpus<D>,
        queries: &Queries<D>,
        probes: &TopK<D>,
        nprobe: Option<usize>,
    ) -> Result<()> {
        let Self { neighbors, centers, .. } = self;
        let (k, batch) = (neighbors.width, self.rows..self.rows + queries.len());
        let unit = |square| corpus.source().space.distance(square);
        let (first, (ids, distances)) =
            (queries.first_id.expect("a batch is a range of rows"), neighbors.rows(batch.clone()));
        corpus.search_into(
            queries,
            |index| first + index,
            nprobe.map(|nprobe| (probes, nprobe)),
            (ids, distances),
            unit,
        )?;
        probes.read_into(&corpus.device, centers.width, centers.rows(batch.clone()), unit)?;
        self.rows = batch.end;

        probe_on(k, nprobe, ids, distances, |short, nprobe| {
            let rows = Vec::from_iter(short.iter().map(|query| (first + query) as u32));
            let (ids, squares) = corpus.search_rows(&rows, k, Some(nprobe))?;
            Ok((ids, squares.into_iter().map(unit).collect()))
        })
    }
}
