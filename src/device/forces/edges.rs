//! The affinities, in the form that the attraction loop reads.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use crate::device::{DeviceMatrix, DeviceMemory, MISSING, zeroed};

/// A hub, which a GPU spreads over more threads, has more packets than this, and so many times the average point's.
const LEAST_HUB_PACKETS: u64 = 64;
const HUB_OVER_AVERAGE: usize = 8;

/// Eight edges of one point. A point's last packet is padded with edges to itself, of weight zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Packet {
    pub targets: [u32; Packet::EDGES],
    /// The weights as bfloat16, which is within 0.4%.
    pub weights: [u16; Packet::EDGES],
}

impl Packet {
    pub const EDGES: usize = 8;

    /// Rounds a weight to bfloat16.
    #[inline(always)]
    pub(in crate::device) fn weight(weight: f32) -> u16 {
        ((weight.to_bits() + 0x8000) >> 16) as u16
    }
}

/// The affinities as CSR over the input's rows, with the numbers that those rows have as points.
#[derive(Clone, Copy)]
pub struct RenumberedCsr<'a> {
    pub offsets: &'a [i64],
    pub columns: &'a [u32],
    pub weights: &'a [f32],
    /// Each point's row.
    pub rows: &'a [u32],
    /// Each row's point, or [`MISSING`] for a row that has none. Edges to such a row are dropped.
    pub ranks: &'a [u32],
}

impl RenumberedCsr<'_> {
    pub(in crate::device) fn entries(&self, point: usize) -> Range<usize> {
        let row = self.rows[point] as usize;
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// Returns the most packets that a point can have without being a hub.
    pub(super) fn hub_packets(&self) -> u64 {
        LEAST_HUB_PACKETS.max((HUB_OVER_AVERAGE * self.columns.len() / self.ranks.len() / Packet::EDGES) as u64)
    }

    /// Returns where each point's packets begin, with their total last, and the points that are hubs.
    pub(super) fn packet_offsets(&self) -> (Vec<u64>, Vec<u32>) {
        assert!(self.ranks.par_iter().all(|&point| point == MISSING || (point as usize) < self.rows.len()));
        let mut offsets: Vec<u64> = zeroed(self.rows.len() + 1);
        let counts = offsets[1..].par_iter_mut().enumerate();
        counts.for_each(|(point, count)| *count = self.entries(point).len().div_ceil(Packet::EDGES) as u64);
        let (mut hubs, mut total, most) = (Vec::new(), 0, self.hub_packets());
        for (point, offset) in (0..).zip(&mut offsets[1..]) {
            if *offset > most {
                hubs.push(point);
            }
            total += *offset;
            *offset = total;
        }
        (offsets, hubs)
    }
}

/// The affinities as packets of edges between points.
pub struct Edges<D: DeviceMemory> {
    /// Point `i` has the packets `offsets[i]..offsets[i + 1]`.
    pub(in crate::device) offsets: DeviceMatrix<D, u64>,
    pub(in crate::device) packets: DeviceMatrix<D, Packet>,
    pub(in crate::device) hubs: DeviceMatrix<D, u32>,
    pub(in crate::device) hub_packets: u64,
}

impl<D: DeviceMemory> Edges<D> {
    /// Makes sure that every target is a row of `positions`. Packing has checked that each is one of the edges' points.
    pub(in crate::device) fn check(&self, positions: &DeviceMatrix<D>) {
        assert_eq!(self.offsets.rows, positions.rows + 1);
    }
}

/// Returns the bytes that [`Edges`] take, if each point's last packet is half empty.
pub fn edges_bytes(points: usize, edges: usize) -> usize {
    (edges / Packet::EDGES + points / 2) * size_of::<Packet>() + points * size_of::<u64>()
}

/// How strongly a point belongs to one of its nearest centers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct CenterWeight {
    pub center: u32,
    pub weight: f32,
}

/// A row of weights for each point.
pub type CenterWeights<D> = DeviceMatrix<D, CenterWeight>;
