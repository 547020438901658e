//! A graph as it is filled in, a batch of rows at a time.

use std::ops::Range;

use arrow_buffer::Buffer;
use rayon::prelude::*;

use super::GraphParameters;
use crate::{
    artifact::{CrowdedRow, Graph, SearchSummary, Space},
    device::{Device, TopK, zeroed},
    error::Result,
    matrix::Matrix,
};

/// A graph whose first `rows` rows are filled in.
pub struct GraphBuilder {
    pub rows: usize,
    pub neighbors: Ranking,
    pub centers: Ranking,
}

/// Each row has `width` ids, nearest first, and their distances. During a search those are d².
pub struct Ranking {
    pub width: usize,
    pub ids: Vec<u32>,
    pub distances: Vec<f32>,
}

impl Ranking {
    pub fn row(&self, row: usize) -> (&[u32], &[f32]) {
        (&self.ids[row * self.width..][..self.width], &self.distances[row * self.width..][..self.width])
    }

    pub fn rows(&mut self, rows: Range<usize>) -> (&mut [u32], &mut [f32]) {
        let values = rows.start * self.width..rows.end * self.width;
        (&mut self.ids[values.clone()], &mut self.distances[values])
    }

    /// Turns each d² in the `space` into a distance in the input's units.
    pub fn convert(&mut self, space: &Space) {
        let runs = self.distances.par_chunks_mut(1 << 14);
        runs.for_each(|squares| squares.iter_mut().for_each(|square| *square = space.distance(*square)));
    }
}

impl GraphBuilder {
    pub fn new(rows: usize, parameters: &GraphParameters) -> Self {
        let ranking = |width| Ranking { width, ids: zeroed(rows * width), distances: zeroed(rows * width) };
        Self { rows: 0, neighbors: ranking(parameters.k), centers: ranking(parameters.nearest_centers) }
    }

    /// Uploads the neighbours of the rows `row(0)` to `row(count - 1)`, for a search to go on from.
    pub fn resume<D: Device>(&self, device: &D, count: usize, row: impl Fn(usize) -> usize + Sync) -> Result<TopK<D>> {
        let (neighbors, is_filled) = (&self.neighbors, |query: usize| row(query) < self.rows);
        if !(0..count).any(is_filled) {
            return TopK::new(device, count, neighbors.width);
        }
        let found = |query| if is_filled(query) { neighbors.row(row(query)) } else { Default::default() };
        TopK::resume(device, count, neighbors.width, found)
    }

    /// Returns the rows that are filled in, as parts of a checkpoint.
    pub fn parts(&self) -> impl Iterator<Item = &[u8]> {
        [&self.neighbors, &self.centers].into_iter().flat_map(|Ranking { width, ids, distances }| {
            [bytemuck::cast_slice(&ids[..self.rows * width]), bytemuck::cast_slice(&distances[..self.rows * width])]
        })
    }

    /// Fills in the rows that [`Self::parts`] gave.
    pub fn restore(&mut self, parts: &[Buffer]) {
        for (table, parts) in [&mut self.neighbors, &mut self.centers].into_iter().zip(parts.chunks_exact(2)) {
            self.rows = parts[0].typed_data::<u32>().len() / table.width;
            let (ids, distances) = table.rows(0..self.rows);
            ids.copy_from_slice(parts[0].typed_data());
            distances.copy_from_slice(parts[1].typed_data());
        }
    }

    /// Drops all but the given `rows`.
    pub fn keep(&mut self, rows: Range<usize>) {
        for table in [&mut self.neighbors, &mut self.centers].into_iter().filter(|_| rows.len() < self.rows) {
            let (ids, distances) = table.rows(rows.clone());
            (table.ids, table.distances) = (ids.to_vec(), distances.to_vec());
        }
        self.rows = rows.len();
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
}
