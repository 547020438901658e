//! The attraction along each point's edges, a packet of eight at a time.

use fearless_simd::{Level, dispatch, f32x8, prelude::*, u32x8};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{
    Cpu, POINTS_PER_TASK, Place,
    simd::{axes, gather, prefetch},
};
use crate::device::{Edges, Packet, Table};

/// How many packets ahead the edges are asked for. Amid the gathers, the processor's own prefetching falls behind.
const AHEAD: usize = 64;

impl Edges<Cpu> {
    /// The packets between two offsets.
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
struct Job<'a, const W: usize> {
    edges: &'a Edges<Cpu>,
    positions: &'a [[f32; W]],
    tail: f32,
    strength: f32,
}

pub fn attract<const W: usize>(
    level: Level,
    edges: &Edges<Cpu>,
    strength: f32,
    place: Place,
    [pull, stiffness]: [&mut Table<Cpu>; 2],
) {
    edges.check(place.positions);
    let job = Job { edges, positions: place.positions.vectors::<W>(), tail: place.tail, strength };
    // Short tasks let a thread go back to the repulsion soon, when it has taken one while it waits there.
    let pull = pull.vectors_mut().par_chunks_mut(POINTS_PER_TASK).with_max_len(2);
    let stiffness = stiffness.values.par_chunks_mut(POINTS_PER_TASK);
    pull.zip(stiffness).enumerate().for_each(|(task, (pull, stiffness))| {
        let first = task * POINTS_PER_TASK;
        for run in place.batch.runs(first, pull.len()) {
            dispatch!(level, simd => attract_run(simd, job, first + run.start, &mut pull[run.clone()], &mut stiffness[run]));
        }
    });
}

#[simd]
fn attract_run<S: Simd, const W: usize>(
    simd: S,
    job: Job<W>,
    first: usize,
    pull: &mut [[f32; W]],
    stiffness: &mut [f32],
) {
    let (Job { edges, positions, tail, strength }, zero) = (job, f32x8::splat(simd, 0.0));
    let rows = edges.offsets.values[first..].windows(2).zip(&positions[first..]);
    for ((ends, position), (pull, stiffness)) in rows.zip(pull.iter_mut().zip(stiffness)) {
        let (mut sums, mut total) = ([zero; W], zero);
        for packet in edges.packets(ends) {
            // SAFETY: `Edges::check` has passed.
            let mut offsets = unsafe { gather(simd, positions, &packet.targets) };
            let mut spread = f32x8::splat(simd, tail);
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
        *stiffness = total.reduce_sum() * (strength * tail);
        for axis in 0..axes(W) {
            pull[axis] = sums[axis].reduce_sum() * (strength * tail);
        }
    }
}
