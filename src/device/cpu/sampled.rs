//! The repulsion from chosen points only: a fresh random sample, or a point's neighbours.

use fearless_simd::{Level, dispatch, f32x8, prelude::*, u32x8};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{
    Cpu, POINTS_PER_TASK, Place,
    simd::{axes, gather},
};
use crate::device::{Edges, Packet, Table, scramble};

/// Whom each point is pushed by.
#[derive(Clone, Copy)]
pub enum Others<'a> {
    Sample(u32),
    Neighbors(&'a Edges<Cpu>),
}

/// Sets the pushes from a sample, or adds those from the neighbours, each counting `weight` times. Returns their Z.
pub fn repel<const W: usize>(level: Level, others: Others, weight: f32, place: Place, pushes: &mut Table<Cpu>) -> f64 {
    let (positions, tail, batch) = (place.positions.vectors::<W>(), place.tail, place.batch);
    let tasks = pushes.vectors_mut::<W>().par_chunks_mut(POINTS_PER_TASK).enumerate();
    let sums = tasks.map(|(task, pushes)| {
        let members = ((task * POINTS_PER_TASK) as u32..).zip(pushes).filter(|&(point, _)| batch.holds(point));
        let sum = |(point, push): (u32, &mut [f32; W])| {
            let (sums, total) =
                dispatch!(level, simd => push_on(simd, positions, tail, point, others, batch.stream(point)));
            let before = if matches!(others, Others::Sample(_)) { [0.0; W] } else { *push };
            *push = std::array::from_fn(|axis| before[axis] + weight * sums[axis]);
            f64::from(weight * total)
        };
        members.map(sum).sum()
    });
    sums.collect::<Vec<f64>>().iter().sum::<f64>() * f64::from(batch.count)
}

#[simd]
fn push_on<S: Simd, const W: usize>(
    simd: S,
    positions: &[[f32; W]],
    tail: f32,
    point: u32,
    others: Others,
    stream: u32,
) -> ([f32; W], f32) {
    let (position, zero) = (positions[point as usize], f32x8::splat(simd, 0.0));
    let runs = match others {
        Others::Sample(count) => 0..count.div_ceil(Packet::EDGES as u32) as usize,
        Others::Neighbors(edges) => {
            edges.offsets.values[point as usize] as usize..edges.offsets.values[point as usize + 1] as usize
        }
    };
    let (mut sums, mut total) = ([zero; W], zero);
    for run in runs {
        // The point itself stands in for the targets that a run lacks.
        let mut targets = [point; Packet::EDGES];
        match others {
            Others::Neighbors(edges) => targets = edges.packets.values[run].targets,
            Others::Sample(count) => {
                for (draw, target) in ((run * Packet::EDGES) as u32..).zip(&mut targets) {
                    let other =
                        ((u64::from(scramble(stream.wrapping_add(draw))) * (positions.len() as u64 - 1)) >> 32) as u32;
                    *target = if draw < count { other + u32::from(other >= point) } else { point };
                }
            }
        }
        assert!(targets.iter().fold(true, |all, &target| all & ((target as usize) < positions.len())));
        // SAFETY: just checked.
        let (mut offsets, mut spread) = (unsafe { gather(simd, positions, &targets) }, f32x8::splat(simd, tail));
        for axis in 0..axes(W) {
            offsets[axis] = f32x8::splat(simd, position[axis]) - offsets[axis];
            spread = offsets[axis].mul_add(offsets[axis], spread);
        }
        let u = f32x8::splat(simd, tail) / spread;
        let q = if tail == 1.0 { u } else { f32x8::load_array(simd, u.to_array().map(|u| u.powf(tail))) };
        let q = u32x8::load_array(simd, targets).simd_eq(point).select(zero, q);
        total += q;
        for axis in 0..axes(W) {
            sums[axis] = (q * u).mul_add(offsets[axis], sums[axis]);
        }
    }
    let mut push = [0.0; W];
    for axis in 0..axes(W) {
        push[axis] = sums[axis].reduce_sum();
    }
    (push, total.reduce_sum())
}
