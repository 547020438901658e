//! The arguments of the layout's operations.
//!
//! With u = 1 / (1 + |y_i − y_j|² / tail), the map's similarity is q = u^tail. t-SNE proper has tail 1.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::{Batch, Device, Sample, Table, zeroed};
use crate::error::Result;

/// How many floats a position takes: 3D is padded with a zero, so that it loads as one vector.
pub const fn position_width(dimensions: usize) -> usize {
    dimensions.next_power_of_two()
}

/// The moving points. Tables of vectors are [`position_width`] wide.
pub struct Points<D: Device> {
    pub dimensions: usize,
    pub tail: f32,
    pub positions: Table<D>,
    pub velocities: Table<D>,
    /// Σ w u (y_i − y_j), over the point's edges.
    pub pull: Table<D>,
    /// Σ w u, over the point's edges.
    pub stiffness: Table<D>,
    /// Σ q u (y_i − y_j), over all other points.
    pub push: Table<D>,
    /// Z = Σ q over all ordered pairs, in fixed point, so that the order of adding cannot matter.
    pub normalizer: Table<D, i64>,
    /// Σ b f G, over the point's centers: the anchor carry.
    pub drift: Table<D>,
    /// Each coordinate's factor on its gradient; no rows unless the optimiser has gains.
    pub gains: Table<D>,
    /// The points that move. The pulls on the others may be left stale.
    pub batch: Batch,
}

impl<D: Device> Points<D> {
    /// Points at rest.
    pub fn new(device: &D, positions: &[f32], dimensions: usize, tail: f32) -> Result<Self> {
        let positions = device.upload(positions, position_width(dimensions))?;
        let vectors = || device.filled(positions.rows, positions.width, 0);
        Ok(Self {
            dimensions,
            tail,
            velocities: vectors()?,
            pull: vectors()?,
            stiffness: device.filled(positions.rows, 1, 0)?,
            push: vectors()?,
            normalizer: device.filled(1, 1, 0)?,
            drift: vectors()?,
            gains: device.filled(0, positions.width, 0)?,
            batch: Batch::WHOLE,
            positions,
        })
    }

    pub fn count(&self) -> usize {
        self.positions.rows
    }

    /// What 1 counts as in `normalizer`. Z is under N², and the rest is room for the neighbours' repulsion.
    pub fn normalizer_unit(&self) -> f64 {
        2f64.powi(56) / (self.count() as f64).powi(2)
    }

    /// N / Z, from the value of `normalizer`; 0 where nothing repels.
    pub fn repulsion(&self, normalizer: i64) -> f32 {
        if normalizer > 0 { (self.count() as f64 * self.normalizer_unit() / normalizer as f64) as f32 } else { 0.0 }
    }
}

/// Eight edges of one point. A row's last packet is padded with edges of weight zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Packet {
    pub targets: [u32; Packet::EDGES],
    /// The upper halves of f32 values, rounded, which is within 0.4%.
    pub weights: [u16; Packet::EDGES],
}

impl Packet {
    pub const EDGES: usize = 8;
}

/// A sparse matrix of affinities over the input's rows, and the numbers that those rows have as points.
#[derive(Clone, Copy)]
pub struct Packing<'a> {
    pub offsets: &'a [i64],
    pub columns: &'a [u32],
    pub weights: &'a [f32],
    /// Each point's row, and each row's point.
    pub rows: &'a [u32],
    pub ranks: &'a [u32],
}

impl Packing<'_> {
    pub(super) fn entries(&self, point: usize) -> Range<usize> {
        let row = self.rows[point] as usize;
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }
}

/// The affinities, packed for the attraction loop.
pub struct Edges<D: Device> {
    /// Point `i` has the packets `offsets[i]..offsets[i + 1]`.
    pub(super) offsets: Table<D, u64>,
    pub(super) packets: Table<D, Packet>,
    /// The points with more than [`HUB_PACKETS`], which a GPU spreads over more threads.
    pub(super) hubs: Table<D, u32>,
}

pub(super) const HUB_PACKETS: u64 = 64;

impl<D: Device> Edges<D> {
    pub fn new(device: &D, packing: Packing) -> Result<Self> {
        assert!(packing.ranks.par_iter().all(|&point| (point as usize) < packing.rows.len()));
        let mut starts: Vec<u64> = zeroed(packing.rows.len() + 1);
        let counts = starts[1..].par_iter_mut().enumerate();
        counts.for_each(|(point, count)| *count = packing.entries(point).len().div_ceil(Packet::EDGES) as u64);
        let (mut hubs, mut total) = (Vec::new(), 0);
        for (point, start) in (0..).zip(&mut starts[1..]) {
            if *start > HUB_PACKETS {
                hubs.push(point);
            }
            total += *start;
            *start = total;
        }
        let offsets = device.upload(&starts, 1)?;
        Ok(Self { packets: device.pack(packing, &offsets, total as usize)?, offsets, hubs: device.upload(&hubs, 1)? })
    }

    /// Makes sure that every target is a row of `positions`. `new` has seen that each is one of the edges' own.
    pub(super) fn check(&self, positions: &Table<D>) {
        assert_eq!(self.offsets.rows, positions.rows + 1);
    }
}

/// How to sum the repulsion.
pub enum Repulsion<'a> {
    AllPairs,
    /// As the slope of the field φ(y) = Σ q(y, y_j), computed on a grid.
    Field(&'a Grid),
    /// Estimated from a few points, drawn afresh for each.
    Sampled(Sample),
}

/// How many taps a blur has.
pub const TAPS: usize = 13;

/// A pyramid of grids, each with cells twice as wide as the last, and the blurs that sum to q.
///
/// Charges go down a level by [1 4 6 4 1] / 8 along each axis, coarse node J lying at fine node 2J − 2.
/// Potentials come back up by the transpose.
pub struct Grid {
    /// Where the finest level's first node is.
    pub origin: [f32; 3],
    /// The finest level's spacing.
    pub cell: f32,
    /// Nodes along each axis, x being contiguous; 1 along an axis that the map lacks.
    pub levels: Vec<[usize; 3]>,
    /// The narrow blur of the finest level, then the wide blur of each level.
    pub blurs: Vec<Blur>,
    /// What a point adds to the field at its own place, on average. It is about 1.
    pub own_term: f32,
}

/// A separable filter: `taps` along each axis, times `weight`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Blur {
    pub weight: f32,
    pub taps: [f32; TAPS],
}

/// A point's tie to one of its nearest centers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tie {
    pub center: u32,
    pub weight: f32,
}

/// A row for each point.
pub type Ties<D> = Table<D, Tie>;

/// What each cluster passes on to the points tied to it: `gradient` × exp(−`falloff` |y − mean|²).
pub struct Carry {
    pub clusters: Vec<Cluster>,
    pub falloff: f32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Cluster {
    pub mean: [f32; 4],
    pub gradient: [f32; 4],
}

/// With r = N / (exaggeration Z) and g = pull − r push + carry stiffness drift:
/// v ← momentum v − rate g / (stiffness + max(softening, r)).
///
/// r is how stiffly one close point repels. A loosely held point that stepped further than that allows would be
/// thrown about by each point that it passed, and would shake those in turn.
///
/// With no softening, the step is the classic one instead: v ← momentum v − rate exaggeration gain g.
/// A gain grows by 0.2 while g opposes v, and otherwise becomes 0.8 gain + 0.01.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Step {
    pub exaggeration: f32,
    pub momentum: f32,
    pub rate: f32,
    pub carry: f32,
    pub softening: f32,
    /// The longest that v may be.
    pub limit: f32,
}

/// The box around some points. It is not finite if any of them is not.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Bounds {
    pub low: [f32; 4],
    pub high: [f32; 4],
}

impl Bounds {
    pub(super) const EMPTY: Self = Self { low: [f32::INFINITY; 4], high: [f32::NEG_INFINITY; 4] };

    /// The box around `positions`, whose rows are `width` wide.
    pub fn of(positions: &[f32], width: usize) -> Self {
        // Sixteen running extremes vectorise; lane `i` belongs to axis `i % width`.
        let (mut low, mut high, mut poison) = ([f32::INFINITY; 16], [f32::NEG_INFINITY; 16], [0.0; 16]);
        let mut include = |run: &[f32]| {
            for (lane, &value) in run.iter().enumerate() {
                low[lane] = if value < low[lane] { value } else { low[lane] };
                high[lane] = if value > high[lane] { value } else { high[lane] };
                poison[lane] += value * 0.0;
            }
        };
        let (runs, rest) = positions.as_chunks::<16>();
        runs.iter().for_each(|run| include(run));
        include(rest);
        let mut bounds = Self::EMPTY;
        for lane in 0..16 {
            let high = if poison[lane] == 0.0 { high[lane] } else { f32::INFINITY };
            bounds.low[lane % width] = bounds.low[lane % width].min(low[lane]);
            bounds.high[lane % width] = bounds.high[lane % width].max(high);
        }
        bounds
    }

    pub(super) fn union(self, other: Self) -> Self {
        let low = std::array::from_fn(|axis| self.low[axis].min(other.low[axis]));
        Self { low, high: std::array::from_fn(|axis| self.high[axis].max(other.high[axis])) }
    }

    pub fn extent(&self, axis: usize) -> f32 {
        self.high[axis] - self.low[axis]
    }
}
