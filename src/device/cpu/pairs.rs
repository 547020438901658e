//! The repulsion as an exact sum over all pairs.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{Cpu, Place, simd::axes};
use crate::device::Table;

const LANES: usize = 16;
const POINTS_PER_TASK: usize = 128;

/// Sixteen points by axis, and 1 for each that exists.
struct Strip<const W: usize> {
    axes: [[f32; LANES]; W],
    present: [f32; LANES],
}

/// Sets the pushes and returns Z.
pub fn repel<const W: usize>(level: Level, place: Place, pushes: &mut Table<Cpu>) -> f64 {
    let (positions, tail) = (place.positions.vectors::<W>(), place.tail);
    let strip = |run: &[[f32; W]]| Strip {
        axes: std::array::from_fn(|axis| std::array::from_fn(|lane| run.get(lane).map_or(0.0, |point| point[axis]))),
        present: std::array::from_fn(|lane| f32::from(lane < run.len())),
    };
    let strips: Vec<Strip<W>> = positions.chunks(LANES).map(strip).collect();
    let tasks = pushes.vectors_mut().par_chunks_mut(POINTS_PER_TASK).enumerate();
    let sums = tasks.map(|(task, pushes)| {
        let sum = |(point, push)| dispatch!(level, simd => push_on(simd, &strips, tail, point, push)) as f64;
        (task * POINTS_PER_TASK..).zip(pushes).map(sum).sum()
    });
    sums.collect::<Vec<f64>>().iter().sum()
}

#[simd]
fn push_on<S: Simd, const W: usize>(simd: S, strips: &[Strip<W>], tail: f32, point: usize, push: &mut [f32; W]) -> f32 {
    let (own, zero) = (&strips[point / LANES], f32x16::splat(simd, 0.0));
    let mut others = own.present;
    others[point % LANES] = 0.0;
    let (mut sums, mut total) = ([zero; W], zero);
    for strip in strips {
        let (mut offsets, mut spread) = ([zero; W], f32x16::splat(simd, tail));
        for (axis, offset) in offsets[..axes(W)].iter_mut().enumerate() {
            *offset =
                f32x16::splat(simd, own.axes[axis][point % LANES]) - f32x16::load_array_ref(simd, &strip.axes[axis]);
            spread = offset.mul_add(*offset, spread);
        }
        let u = f32x16::splat(simd, tail) / spread;
        let q = if tail == 1.0 { u } else { f32x16::load_array(simd, u.to_array().map(|u| u.powf(tail))) };
        let q = q * f32x16::load_array_ref(simd, if std::ptr::eq(strip, own) { &others } else { &strip.present });
        total += q;
        for axis in 0..axes(W) {
            sums[axis] = (q * u).mul_add(offsets[axis], sums[axis]);
        }
    }
    for axis in 0..axes(W) {
        push[axis] = sums[axis].reduce_sum();
    }
    total.reduce_sum()
}
