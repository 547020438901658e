//! The arguments of the one search operation: the k nearest of these candidates, for each of these queries.
//!
//! A device estimates d² as |q|² + |x|² − 2 q·x, by matrix products, and knows a bound on that estimate's
//! error. A pair is dropped if it is too far even at the bound. Otherwise the estimate stands where the bound is
//! within [`Scan::tolerance`] of it, and d² is recomputed from differences where not. So a pair's distance
//! depends on that pair and its list alone, and tight, remote clusters are as safe as any other data.

use std::ops::Range;

use super::{Device, Groups, Table, host};
use crate::error::Result;

/// The rows of searched tables, and of [`Nearest`], are padded to a multiple of this.
pub const LANES: usize = 8;

/// The id in a slot of [`Nearest`] that no candidate has filled.
pub const MISSING: u32 = u32::MAX;

/// For [`Scan::tolerance`]. A worst case that rounding errors, being independent, stay far below.
pub const USUAL_TOLERANCE: f32 = 1.0 / 32.0;

/// Queries against candidates.
pub struct Scan<'a, D: Device> {
    pub queries: &'a Table<D>,
    /// The rows of `queries` to search for. `Nearest` and the probes have one row for each.
    pub batch: Range<usize>,
    pub candidates: &'a Table<D>,
    /// The id of the first row of `candidates`.
    pub first_candidate: usize,
    /// The id of the batch's first query, where queries are candidates too and must not find themselves.
    pub first_query: Option<usize>,
    /// Which candidates each query meets; all of them if there is none.
    pub route: Option<Route<'a, D>>,
    /// The greatest relative error allowed in d², beyond that of summing differences in f32.
    pub tolerance: f32,
}

impl<'a, D: Device> Scan<'a, D> {
    /// Every query of `batch` against every candidate.
    pub fn all(queries: &'a Table<D>, batch: Range<usize>, candidates: &'a Table<D>) -> Self {
        let tolerance = USUAL_TOLERANCE;
        Self { queries, batch, candidates, first_candidate: 0, first_query: None, route: None, tolerance }
    }

    /// Runs this scan alone.
    pub fn nearest(&self, device: &D, k: usize) -> Result<Nearest<D>> {
        let mut nearest = Nearest::new(device, self.batch.len(), k)?;
        device.scan(self, &mut nearest)?;
        Ok(nearest)
    }
}

/// Sends each query to the lists of its `depth` nearest centers.
pub struct Route<'a, D: Device> {
    pub centers: &'a Table<D>,
    /// Rows of the candidates, by center.
    pub lists: &'a Lists<D>,
    pub probes: &'a Nearest<D>,
    pub depth: usize,
}

impl<D: Device> Route<'_, D> {
    /// The probes in two passes. A query's own list goes first, so that the others meet a tight limit.
    pub(super) fn passes(&self) -> impl Iterator<Item = Range<usize>> {
        [0..1, 1..self.depth].into_iter().filter(|ranks| !ranks.is_empty())
    }
}

/// [`Groups`] of rows, on a device.
pub struct Lists<D: Device> {
    pub(super) offsets: Table<D, u32>,
    pub(super) members: Table<D, u32>,
    /// How many rows the longest has.
    pub(super) longest: usize,
}

impl<D: Device> Lists<D> {
    pub fn new(device: &D, groups: &Groups) -> Result<Self> {
        let longest = groups.offsets.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0) as usize;
        Ok(Self { offsets: device.upload(&groups.offsets, 1)?, members: device.upload(&groups.members, 1)?, longest })
    }

    pub(super) fn count(&self) -> usize {
        self.offsets.rows - 1
    }
}

/// The best `k` candidates so far for each query, in ascending order.
///
/// A key is the bits of d² above the candidate's id, so that integer order breaks ties by id.
/// An empty slot is all ones: it sorts last, and its d² is NaN.
pub struct Nearest<D: Device> {
    pub(super) keys: Table<D, u64>,
    pub k: usize,
}

impl<D: Device> Nearest<D> {
    pub fn new(device: &D, queries: usize, k: usize) -> Result<Self> {
        Ok(Self { keys: device.filled(queries, k.next_multiple_of(LANES), u8::MAX)?, k })
    }

    /// Writes each query's first `columns` ids, and `unit(d²)` for each.
    pub fn read_into(
        &self,
        device: &D,
        columns: usize,
        (ids, distances): (&mut [u32], &mut [f32]),
        unit: impl Fn(f32) -> f32 + Sync,
    ) -> Result<()> {
        let mut rest = (host::touched(ids), host::touched(distances));
        let split = |rows| (host::take(&mut rest.0, rows * columns), host::take(&mut rest.1, rows * columns));
        device.read(&self.keys, columns, split, |keys, stride, (ids, distances)| {
            for ((keys, ids), distances) in
                keys.chunks(stride).zip(ids.chunks_mut(columns)).zip(distances.chunks_mut(columns))
            {
                for ((&key, id), distance) in keys.iter().zip(ids).zip(distances) {
                    (*id, *distance) = (key as u32, unit(f32::from_bits((key >> 32) as u32)));
                }
            }
        })
    }

    /// Each query's first `columns` ids, and their d².
    pub fn read(&self, device: &D, columns: usize) -> Result<(Vec<u32>, Vec<f32>)> {
        let (mut ids, mut squares) = (host::zeroed(self.keys.rows * columns), host::zeroed(self.keys.rows * columns));
        self.read_into(device, columns, (&mut ids, &mut squares), |square| square)?;
        Ok((ids, squares))
    }
}

/// Product quantisation: a row is its center plus, in each subspace, that part of one of the words.
pub struct Coding<'a, D: Device> {
    /// At most 256, as wide as the rows.
    pub words: &'a Table<D>,
    /// The rows' width without its padding.
    pub dimension: usize,
    pub subspaces: usize,
    pub centers: &'a Table<D>,
    /// Each row's center.
    pub assignment: &'a Table<D, u32>,
}

/// The coordinates of subspace `index`, of `count`.
pub fn subspace(index: usize, count: usize, dimension: usize) -> Range<usize> {
    index * dimension / count..(index + 1) * dimension / count
}
