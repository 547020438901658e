//! The attraction along each point's edges, a packet of eight at a time.

use fearless_simd::{Level, dispatch, f32x8, prelude::*, u32x8};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{Cpu, POINTS_PER_TASK, simd::axes};
use crate::device::{Edges, Packet, Points};

pub fn attract<const W: usize>(level: Level, edges: &Edges<Cpu>, points: &mut Points<Cpu>) {
    let (positions, tail) = (points.positions.vectors::<W>(), points.tail);
    let pull = points.pull.vectors_mut().par_chunks_mut(POINTS_PER_TASK);
    let stiffness = points.stiffness.values.par_chunks_mut(POINTS_PER_TASK);
    pull.zip(stiffness).enumerate().for_each(|(task, (pull, stiffness))| {
        dispatch!(level, simd => attract_run(simd, edges, positions, tail, task * POINTS_PER_TASK, pull, stiffness));
    });
}

#[simd]
fn attract_run<S: Simd, const W: usize>(
    simd: S,
    edges: &Edges<Cpu>,
    positions: &[[f32; W]],
    tail: f32,
    first: usize,
    pull: &mut [[f32; W]],
    stiffness: &mut [f32],
) {
    let zero = f32x8::splat(simd, 0.0);
    let rows = edges.offsets.values[first..].windows(2).zip(&positions[first..]);
    for ((ends, position), (pull, stiffness)) in rows.zip(pull.iter_mut().zip(stiffness)) {
        let (mut sums, mut total) = ([zero; W], zero);
        for packet in &edges.packets.values[ends[0] as usize..ends[1] as usize] {
            let mut offsets = gather(simd, positions, packet);
            let mut spread = f32x8::splat(simd, tail);
            for axis in 0..axes(W) {
                offsets[axis] = f32x8::splat(simd, position[axis]) - offsets[axis];
                spread = offsets[axis].mul_add(offsets[axis], spread);
            }
            let weights = f32x8::from_bits(u32x8::from_fn(simd, |edge| packet.weights[edge].into()) << 16);
            let strength = weights / spread;
            total += strength;
            for axis in 0..axes(W) {
                sums[axis] = strength.mul_add(offsets[axis], sums[axis]);
            }
        }
        *stiffness = total.reduce_sum() * tail;
        for axis in 0..axes(W) {
            pull[axis] = sums[axis].reduce_sum() * tail;
        }
    }
}

/// The positions of a packet's targets, one vector per axis. Whole positions are loaded and then
/// transposed, which is faster than the processors' gather instructions.
#[inline(always)]
fn gather<S: Simd, const W: usize>(simd: S, positions: &[[f32; W]], packet: &Packet) -> [f32x8<S>; W] {
    let mut rows = [[0.0; W]; Packet::EDGES];
    for (row, &target) in rows.iter_mut().zip(&packet.targets) {
        *row = positions[target as usize];
    }
    let mut vectors = [f32x8::splat(simd, 0.0); W];
    for (vector, run) in vectors.iter_mut().zip(rows.as_flattened().as_chunks().0) {
        *vector = f32x8::load_array_ref(simd, run);
    }
    for _ in 0..W.ilog2() {
        let mixed = vectors;
        for pair in 0..W / 2 {
            (vectors[pair], vectors[pair + W / 2]) = mixed[2 * pair].deinterleave(mixed[2 * pair + 1]);
        }
    }
    vectors
}
