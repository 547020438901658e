//! One step of the descent.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{Cpu, POINTS_PER_TASK};
use crate::device::{Bounds, Points, Step};

/// The forces on all points.
struct Forces<'a, const W: usize> {
    pull: &'a [[f32; W]],
    stiffness: &'a [f32],
    push: &'a [[f32; W]],
    /// N / (exaggeration Z)
    repulsion: f32,
    drift: &'a [[f32; W]],
}

pub fn step<const W: usize>(level: Level, step: &Step, points: &mut Points<Cpu>) -> Bounds {
    let normalizer = points.normalizer.values[0].max(1) as f64 / points.normalizer_unit();
    let forces = Forces {
        repulsion: (points.count() as f64 / normalizer) as f32 / step.exaggeration,
        pull: points.pull.vectors::<W>(),
        stiffness: &points.stiffness.values,
        push: points.push.vectors(),
        drift: points.drift.vectors(),
    };
    let run = 8 * POINTS_PER_TASK;
    let tasks =
        points.positions.vectors_mut().par_chunks_mut(run).zip(points.velocities.vectors_mut().par_chunks_mut(run));
    let boxes = tasks.enumerate().map(|(task, (positions, velocities))| {
        dispatch!(level, simd => step_run(simd, *step, &forces, task * run, positions, velocities))
    });
    boxes.reduce(|| Bounds::EMPTY, Bounds::union)
}

#[simd]
fn step_run<S: Simd, const W: usize>(
    _: S,
    step: Step,
    forces: &Forces<W>,
    first: usize,
    positions: &mut [[f32; W]],
    velocities: &mut [[f32; W]],
) -> Bounds {
    let run = first..first + positions.len();
    let (pull, stiffness) = (&forces.pull[run.clone()], &forces.stiffness[run.clone()]);
    let (push, drift, velocities) =
        (&forces.push[run.clone()], &forces.drift[run.clone()], &mut velocities[..run.len()]);
    for point in 0..run.len() {
        let rate = step.rate / (stiffness[point] + step.softening);
        let (mut velocity, mut square) = (velocities[point], 0.0);
        for axis in 0..W {
            let carry = step.carry * stiffness[point] * drift[point][axis];
            let gradient = pull[point][axis] - forces.repulsion * push[point][axis] + carry;
            velocity[axis] = step.momentum * velocity[axis] - rate * gradient;
            square += velocity[axis] * velocity[axis];
        }
        let brake = step.limit / f32::sqrt(square).max(step.limit);
        for axis in 0..W {
            velocities[point][axis] = brake * velocity[axis];
            positions[point][axis] += brake * velocity[axis];
        }
    }
    Bounds::of(positions.as_flattened(), W)
}
