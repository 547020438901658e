//! The repulsion as an exact sum over all pairs.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{PointsView, sum::RepulsionSum};
use crate::device::{DeviceMatrix, cpu::Cpu};

const LANES: usize = 16;
const POINTS_PER_TASK: usize = 128;

/// Sixteen points, stored by axis. `present` is 1 for each that exists.
struct Strip<const W: usize> {
    axes: [[f32; LANES]; W],
    present: [f32; LANES],
}

/// Sets each point's repulsion, and returns Z.
pub fn repel<const W: usize>(level: Level, view: PointsView, repulsions: &mut DeviceMatrix<Cpu>) -> f64 {
    let (positions, dof) = (view.positions.vectors::<W>(), view.dof);
    let strip = |run: &[[f32; W]]| Strip {
        axes: std::array::from_fn(|axis| std::array::from_fn(|lane| run.get(lane).map_or(0.0, |point| point[axis]))),
        present: std::array::from_fn(|lane| f32::from(lane < run.len())),
    };
    let strips: Vec<Strip<W>> = positions.chunks(LANES).map(strip).collect();
    let tasks = repulsions.vectors_mut().par_chunks_mut(POINTS_PER_TASK).enumerate();
    let sums = tasks.map(|(task, repulsions)| {
        let sum =
            |(point, repulsion)| dispatch!(level, simd => repel_one(simd, &strips, dof, (point, positions[point]), repulsion));
        (task * POINTS_PER_TASK..).zip(repulsions).map(sum).sum()
    });
    sums.collect::<Vec<f64>>().iter().sum()
}

#[simd]
fn repel_one<S: Simd, const W: usize>(
    simd: S,
    strips: &[Strip<W>],
    dof: f32,
    (point, position): (usize, [f32; W]),
    out: &mut [f32; W],
) -> f64 {
    let (own, mut repulsion) = (&strips[point / LANES], RepulsionSum::new(simd, position, dof));
    let mut others = own.present;
    others[point % LANES] = 0.0;
    for strip in strips {
        let counted = f32x16::load_array_ref(simd, if std::ptr::eq(strip, own) { &others } else { &strip.present });
        repulsion.add(|axis| f32x16::load_array_ref(simd, &strip.axes[axis]), |_| counted);
    }
    let total;
    (*out, total) = repulsion.finish(1.0);
    total
}
