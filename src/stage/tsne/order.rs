//! Renumbers the points so that neighbours are near in memory, and packs their edges in that order.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;
use bytemuck::Pod;
use rayon::prelude::*;

use crate::{
    artifact::Weights,
    device::{Bounds, Device, Edges, Groups, RenumberedCsr, position_width, zeroed},
    error::Result,
    matrix::Matrix,
};

/// The fewest rows that are worth a task.
const RUN: usize = 1 << 14;

/// A renumbering of the input's rows as points. The copies of a row share its point.
pub struct Order {
    /// Each point's row.
    pub rows: Vec<u32>,
    /// The points that have each center as their nearest.
    clusters: Vec<Range<u32>>,
    /// Each row's point, or `MISSING` for a copy.
    ranks: Vec<u32>,
    originals: Option<ScalarBuffer<u32>>,
}

impl Order {
    pub fn unchanged(rows: usize) -> Self {
        let rows: Vec<u32> = (0..rows as u32).collect();
        Self { ranks: rows.clone(), rows, clusters: Vec::new(), originals: None }
    }

    /// Sorts by nearest center and then by second nearest, with the centers in the Morton order of their anchors.
    pub fn by_centers(Weights { centers, originals, .. }: &Weights, anchors: &Matrix<f32>) -> Self {
        let places = morton_ranks(anchors);
        let place = |row: usize, rank: usize| [places[centers.row(row)[rank.min(centers.width() - 1)] as usize]];
        let is_original = |row: usize| originals.as_ref().is_none_or(|originals| originals[row] as usize == row);
        let second = |row: usize| is_original(row).then(|| place(row, 1)[0]);
        let by_second = Groups::new(centers.rows(), places.len(), second).members;
        let rows = (0..centers.rows()).into_par_iter().with_min_len(RUN);
        let nearest = gather(&Vec::from_par_iter(rows.map(|row| place(row, 0))), &by_second);
        let mut sorted = Groups::new(nearest.len(), places.len(), |index| nearest[index]);
        sorted.members = gather(&by_second, &sorted.members);
        let clusters =
            places.iter().map(|&place| sorted.offsets[place as usize]..sorted.offsets[place as usize + 1]).collect();
        Self { ranks: sorted.ranks(centers.rows()), rows: sorted.members, clusters, originals: originals.clone() }
    }

    /// Groups the points by their nearest centers.
    pub fn clusters(&self) -> Groups {
        let ends = self.clusters.iter().scan(0, |end, points| {
            *end += points.len() as u32;
            Some(*end)
        });
        let mut members = Vec::with_capacity(self.rows.len());
        self.clusters.iter().for_each(|points| members.extend(points.clone()));
        Groups { offsets: std::iter::once(0).chain(ends).collect(), members }
    }

    /// Returns a table of the rows' vectors, each `width` wide, in the order of the points.
    pub fn by_point(&self, table: &[f32], width: usize) -> Vec<f32> {
        match width {
            2 => gather(table.as_chunks::<2>().0, &self.rows).into_flattened(),
            _ => gather(table.as_chunks::<4>().0, &self.rows).into_flattened(),
        }
    }

    /// Returns a table of the points' vectors, as a device has it, in the order of the rows.
    pub fn by_row(&self, table: &[f32], dimensions: usize) -> Matrix<f32> {
        let mut values = zeroed(self.ranks.len() * dimensions);
        values.par_chunks_mut(dimensions).enumerate().for_each(|(row, vector)| {
            let rank = self.ranks[self.originals.as_ref().map_or(row, |originals| originals[row] as usize)];
            vector.copy_from_slice(&table[rank as usize * position_width(dimensions)..][..dimensions]);
        });
        Matrix::new(values, dimensions)
    }

    /// Packs a sparse matrix over the rows as edges between the points.
    pub fn edges<D: Device>(&self, device: &D, offsets: &[i64], columns: &[u32], weights: &[f32]) -> Result<Edges<D>> {
        device.edges(RenumberedCsr { offsets, columns, weights, rows: &self.rows, ranks: &self.ranks })
    }
}

/// Returns the `values` at some `places`. A loop that does nothing else has many of them on their way from memory at
/// once.
fn gather<T: Pod + Send + Sync>(values: &[T], places: &[u32]) -> Vec<T> {
    let mut gathered = zeroed(places.len());
    gathered.par_iter_mut().zip(places).with_min_len(RUN).for_each(|(out, &place)| *out = values[place as usize]);
    gathered
}

/// Returns each anchor's rank in Morton order, which interleaves the bits of its coordinates.
fn morton_ranks(anchors: &Matrix<f32>) -> Vec<u32> {
    const BITS: usize = 10;
    let bounds = Bounds::of(anchors.values(), 1);
    let code = |anchor: u32| {
        let cells =
            anchors.row(anchor as usize).iter().map(|x| ((x - bounds.low[0]) / bounds.extent(0) * 1023.0) as usize);
        let bits =
            cells.enumerate().flat_map(|(axis, cell)| (0..BITS).map(move |bit| (cell >> bit & 1) << (3 * bit + axis)));
        bits.sum::<usize>()
    };
    let mut members: Vec<u32> = (0..anchors.rows() as u32).collect();
    members.sort_by_cached_key(|&anchor| code(anchor));
    Groups { offsets: Vec::new(), members }.ranks(anchors.rows())
}
