//! The attraction along each point's edges, a packet of eight at a time.

use fearless_simd::{Level, dispatch, f32x8, prelude::*, u32x8};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{PointsView, view::POINTS_PER_TASK};
use crate::device::{
    DeviceMatrix, Edges, Packet,
    cpu::{
        Cpu,
        simd::{axes, gather, prefetch},
    },
};

/// How many packets ahead the edges are asked for. Amid the gathers, the processor's own prefetching falls behind.
const AHEAD: usize = 64;

impl Edges<Cpu> {
    /// Returns the packets between two offsets.
    #[inline(always)]
    pub(super) fn packets(&self, ends: &[u64]) -> impl Iterator<Item = &Packet> {
        let packets = &*self.packets.values;
        (ends[0] as usize..).zip(&packets[ends[0] as usize..ends[1] as usize]).map(|(index, packet)| {
            prefetch(&packets[(index + AHEAD).min(packets.len() - 1)]);
            packet
        })
    }
}

#[derive(Clone, Copy)]
struct AttractJob<'a, const W: usize> {
    edges: &'a Edges<Cpu>,
    positions: &'a [[f32; W]],
    dof: f32,
    strength: f32,
}

pub fn attract<const W: usize>(
    level: Level,
    edges: &Edges<Cpu>,
    strength: f32,
    view: PointsView,
    attraction: &mut DeviceMatrix<Cpu>,
    stiffness: &mut DeviceMatrix<Cpu>,
) {
    edges.check(view.positions);
    let job = AttractJob { edges, positions: view.positions.vectors::<W>(), dof: view.dof, strength };
    // Short tasks let a thread go back to the repulsion soon, when it has taken one while it waits there.
    let attraction = attraction.vectors_mut().par_chunks_mut(POINTS_PER_TASK).with_max_len(2);
    let stiffness = stiffness.values.par_chunks_mut(POINTS_PER_TASK);
    attraction.zip(stiffness).enumerate().for_each(|(task, (attraction, stiffness))| {
        let first = task * POINTS_PER_TASK;
        for run in view.batch.runs(first, attraction.len()) {
            dispatch!(level, simd => attract_run(simd, job, first + run.start, &mut attraction[run.clone()], &mut stiffness[run]));
        }
    });
}

#[simd]
fn attract_run<S: Simd, const W: usize>(
    simd: S,
    job: AttractJob<W>,
    first: usize,
    attraction: &mut [[f32; W]],
    stiffness: &mut [f32],
) {
    let (AttractJob { edges, positions, dof, strength }, zero) = (job, f32x8::splat(simd, 0.0));
    let rows = edges.offsets.values[first..].windows(2).zip(&positions[first..]);
    for ((ends, position), (attraction, stiffness)) in rows.zip(attraction.iter_mut().zip(stiffness)) {
        let (mut sums, mut total) = ([zero; W], zero);
        for packet in edges.packets(ends) {
            // SAFETY: `Edges::check` has passed.
            let mut offsets = unsafe { gather(simd, positions, &packet.targets) };
            let mut spread = f32x8::splat(simd, dof);
            for axis in 0..axes(W) {
                offsets[axis] = f32x8::splat(simd, position[axis]) - offsets[axis];
                spread = offsets[axis].mul_add(offsets[axis], spread);
            }
            let weights = f32x8::from_bits(u32x8::from_fn(simd, |edge| packet.weights[edge].into()) << 16);
            let tension = weights / spread;
            total += tension;
            for axis in 0..axes(W) {
                sums[axis] = tension.mul_add(offsets[axis], sums[axis]);
            }
        }
        *stiffness = total.reduce_sum() * (strength * dof);
        for axis in 0..axes(W) {
            attraction[axis] = sums[axis].reduce_sum() * (strength * dof);
        }
    }
}
