//! Nearest-neighbour search. One operation, [`NeighborSearch::scan`], serves k-means, probing, the kNN graph, scoring
//! and placing: it finds the k nearest of some candidates for each of some queries.
//!
//! A device estimates d² as |q|² + |x|² − 2 q·x, by matrix products, and knows a bound on that estimate's
//! error. A pair is dropped if it is too far even at the bound. Otherwise the estimate stands where the bound is
//! within [`Scan::tolerance`] of it, and d² is recomputed from differences where not. So a pair's distance
//! depends on that pair and its list alone, and tight, remote clusters are as safe as any other data.

use std::ops::Range;

use super::{
    groups::Groups,
    host,
    memory::{DeviceMatrix, DeviceMemory},
};
use crate::error::Result;

/// The rows of searched tables, and of [`TopK`], are padded to a multiple of this.
pub const LANES: usize = 8;

/// The id in a slot of [`TopK`] that no candidate has filled.
pub const MISSING: u32 = u32::MAX;

/// The usual [`Scan::tolerance`]. It bounds the worst case, and independent rounding errors stay far below it.
pub const USUAL_TOLERANCE: f32 = 1.0 / 32.0;

pub trait NeighborSearch: DeviceMemory {
    /// A batch of queries keeps the device busy once it has this many rows, or this many multiply-adds.
    const BATCH_ROWS: usize;
    const BATCH_WORK: f64;
    /// For a row, a round of refinement takes about as long as a scan of this many rows, and so many multiply-adds
    /// besides.
    const ROUND_ROWS: f64;
    const ROUND_WORK: f64;

    /// Improves each query's `nearest` with the candidates that it is routed to.
    fn scan(&self, scan: &Scan<Self>, nearest: &mut TopK<Self>) -> Result<()>;

    /// Improves each query's `nearest` with its neighbours' neighbours, as in NN-descent (Dong and others, 2011). Those
    /// in the lists that it is routed to are passed over, since a scan has met them. Their d² come from differences.
    fn refine(&self, scan: &Scan<Self>, hops: &Hops<Self>, nearest: &mut TopK<Self>) -> Result<()>;

    /// Returns all rows' [forward links](super::link_forward).
    fn link_forward(&self, nearest: &TopK<Self>) -> Result<DeviceMatrix<Self, u32>>;

    /// Adds the [reverse links](super::link_back) to those.
    fn link_back(&self, links: &mut DeviceMatrix<Self, u32>) -> Result<()>;

    /// Returns the rows' scalar codes, each of so many [`words`](super::scalar_code_words).
    fn scalar_codes(&self, rows: &DeviceMatrix<Self>, words: usize) -> Result<DeviceMatrix<Self, u32>>;

    /// Returns the distance from each row of `from` to each row of `to`, in rows padded with zeros to [`LANES`].
    fn distances(&self, from: &DeviceMatrix<Self>, to: &DeviceMatrix<Self>) -> Result<DeviceMatrix<Self>>;

    /// Returns each row's nearest codeword in each subspace.
    fn encode(&self, quantizer: ProductQuantizer<Self>, rows: &DeviceMatrix<Self>) -> Result<DeviceMatrix<Self, u8>>;

    /// Returns the rows that `codes` stand for.
    fn decode(&self, quantizer: ProductQuantizer<Self>, codes: &DeviceMatrix<Self, u8>) -> Result<DeviceMatrix<Self>>;

    /// Returns the mean of each list's rows, which is zero for an empty list.
    fn means(&self, rows: &DeviceMatrix<Self>, lists: &InvertedLists<Self>) -> Result<Vec<f32>>;
}

/// A search of some candidates for some queries.
pub struct Scan<'a, D: NeighborSearch> {
    pub queries: &'a DeviceMatrix<D>,
    /// The rows of `queries` to search for. `TopK` and the probes have one row for each, from their own start on.
    pub batch: Range<usize>,
    pub candidates: &'a DeviceMatrix<D>,
    /// The id of the first row of `candidates`.
    pub first_candidate: usize,
    /// The id of the batch's first query, where queries are candidates too and must not find themselves.
    pub first_query: Option<usize>,
    /// Which candidates each query meets. Without a route it meets all of them.
    pub route: Option<Route<'a, D>>,
    /// The greatest relative error allowed in d², beyond that of summing differences in f32.
    pub tolerance: f32,
}

impl<'a, D: NeighborSearch> Scan<'a, D> {
    /// Compares every query of `batch` with every candidate.
    pub fn all(queries: &'a DeviceMatrix<D>, batch: Range<usize>, candidates: &'a DeviceMatrix<D>) -> Self {
        let tolerance = USUAL_TOLERANCE;
        Self { queries, batch, candidates, first_candidate: 0, first_query: None, route: None, tolerance }
    }

    /// Runs this scan alone.
    pub fn nearest(&self, device: &D, k: usize) -> Result<TopK<D>> {
        let mut nearest = TopK::new(device, self.batch.len(), k)?;
        device.scan(self, &mut nearest)?;
        Ok(nearest)
    }
}

/// An IVF search, which sends each query to the inverted lists of its `nprobe` nearest centers.
pub struct Route<'a, D: NeighborSearch> {
    pub centers: &'a DeviceMatrix<D>,
    /// Each center's candidates.
    pub lists: &'a InvertedLists<D>,
    pub probes: &'a TopK<D>,
    pub nprobe: usize,
    /// So many of the nearest lists have been searched already, and a scan passes over them.
    pub searched: usize,
}

impl<D: NeighborSearch> Route<'_, D> {
    /// Divides the probes into two passes. A query's own list goes first, so that the others meet a tight limit.
    pub(super) fn passes(&self) -> impl Iterator<Item = Range<usize>> {
        [self.searched..1, self.searched.max(1)..self.nprobe].into_iter().filter(|ranks| !ranks.is_empty())
    }
}

/// The way from each query to its neighbours' neighbours. Both tables are [`LINKS`](super::LINKS) wide, and padded with
/// [`MISSING`].
pub struct Hops<'a, D: NeighborSearch> {
    /// From its row `first_start` on, this has for each query the rows of `links` to follow.
    pub starts: &'a DeviceMatrix<D, u32>,
    pub first_start: usize,
    /// These are candidates' ids.
    pub links: &'a DeviceMatrix<D, u32>,
    /// This has the list of each id, or [`MISSING`] for one that is no candidate.
    pub assignment: &'a DeviceMatrix<D, u32>,
    /// These are all rows' scalar codes. A query's own row is its first link's first.
    pub codes: Option<&'a DeviceMatrix<D, u32>>,
}

/// The rows of each center, in a device's memory.
pub struct InvertedLists<D: NeighborSearch> {
    pub(super) offsets: DeviceMatrix<D, u32>,
    pub(super) members: DeviceMatrix<D, u32>,
}

impl<D: NeighborSearch> InvertedLists<D> {
    pub fn new(device: &D, groups: &Groups) -> Result<Self> {
        Ok(Self { offsets: device.upload(&groups.offsets, 1)?, members: device.upload(&groups.members, 1)? })
    }

    pub(super) fn count(&self) -> usize {
        self.offsets.rows - 1
    }
}

/// The best `k` candidates so far for each query, in ascending order.
///
/// A key is the bits of d² above the candidate's id, so that integer order breaks ties by id.
/// An empty slot is all ones: it sorts last, and its d² is NaN.
pub struct TopK<D: NeighborSearch> {
    pub(super) keys: DeviceMatrix<D, u64>,
    pub k: usize,
    /// This row is for the first query of a search.
    pub(super) first: usize,
}

impl<D: NeighborSearch> TopK<D> {
    pub fn new(device: &D, queries: usize, k: usize) -> Result<Self> {
        Ok(Self { keys: device.filled(queries, k.next_multiple_of(LANES), u8::MAX)?, k, first: 0 })
    }

    /// Takes up an earlier search, from the ids and the d² that it `found` for each query, which may be none.
    pub fn resume<'a>(
        device: &D,
        queries: usize,
        k: usize,
        found: impl Fn(usize) -> (&'a [u32], &'a [f32]) + Sync,
    ) -> Result<Self> {
        let width = k.next_multiple_of(LANES);
        let keys = device.build(queries, width, |first, rows: &mut [u64]| {
            for (query, keys) in (first..).zip(rows.chunks_exact_mut(width)) {
                let (ids, squares) = found(query);
                for ((key, &id), &square) in keys.iter_mut().zip(ids).zip(squares) {
                    *key = make_key(square, id);
                }
                keys[ids.len()..].fill(u64::MAX);
            }
        })?;
        Ok(Self { keys, k, first: 0 })
    }

    /// Makes `row` the one for the first query of the searches that follow.
    pub fn starting_at(&mut self, row: usize) -> &mut Self {
        self.first = row;
        self
    }

    /// Copies the given rows.
    pub fn take_rows(&self, device: &D, rows: &[u32]) -> Result<Self> {
        Ok(Self { keys: device.take_rows(&self.keys, rows)?, k: self.k, first: 0 })
    }

    /// Writes each query's first `columns` ids, and their d².
    pub fn read_into(&self, device: &D, columns: usize, (ids, distances): (&mut [u32], &mut [f32])) -> Result<()> {
        let mut rest = (host::touched(ids), host::touched(distances));
        let split = |rows| (host::take(&mut rest.0, rows * columns), host::take(&mut rest.1, rows * columns));
        device.read(&self.keys, columns, split, |keys, stride, (ids, distances)| {
            for ((keys, ids), distances) in
                keys.chunks(stride).zip(ids.chunks_mut(columns)).zip(distances.chunks_mut(columns))
            {
                for ((&key, id), distance) in keys.iter().zip(ids).zip(distances) {
                    (*id, *distance) = split_key(key);
                }
            }
        })
    }

    /// Returns each query's first `columns` ids, and their d².
    pub fn read(&self, device: &D, columns: usize) -> Result<(Vec<u32>, Vec<f32>)> {
        let (mut ids, mut squares) = (host::zeroed(self.keys.rows * columns), host::zeroed(self.keys.rows * columns));
        self.read_into(device, columns, (&mut ids, &mut squares))?;
        Ok((ids, squares))
    }
}

/// Returns a candidate's key in a [`TopK`].
#[inline(always)]
pub(super) fn make_key(square: f32, id: u32) -> u64 {
    u64::from(square.to_bits()) << 32 | u64::from(id)
}

/// Returns a key's id and its d².
#[inline(always)]
pub(super) fn split_key(key: u64) -> (u32, f32) {
    (key as u32, f32::from_bits((key >> 32) as u32))
}

/// Returns the bytes that one query's row of a [`TopK`] takes.
pub fn top_k_bytes(k: usize) -> usize {
    size_of::<u64>() * k.next_multiple_of(LANES)
}

/// Product quantisation: a row is its center plus, in each subspace, that part of one of the codewords.
pub struct ProductQuantizer<'a, D: NeighborSearch> {
    /// There are at most 256, and they are as wide as the rows.
    pub codewords: &'a DeviceMatrix<D>,
    /// The rows' width without its padding.
    pub dimension: usize,
    pub subspaces: usize,
    pub centers: &'a DeviceMatrix<D>,
    /// Each row's center.
    pub assignment: &'a DeviceMatrix<D, u32>,
}

/// Returns the coordinates that belong to subspace `index` of `count`.
pub fn subspace(index: usize, count: usize, dimension: usize) -> Range<usize> {
    index * dimension / count..(index + 1) * dimension / count
}
