//! One step of the descent.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{Cpu, POINTS_PER_TASK};
use crate::device::{Batch, Bounds, Points, Step};

const RUN: usize = 8 * POINTS_PER_TASK;

/// The forces on all points.
struct Forces<'a, const W: usize> {
    pull: &'a [[f32; W]],
    stiffness: &'a [f32],
    push: &'a [[f32; W]],
    /// N / (exaggeration Z)
    repulsion: f32,
    drift: &'a [[f32; W]],
    batch: Batch,
}

/// A run of points from `first` on. `gains` is empty where there are none.
struct Run<'a, const W: usize> {
    first: usize,
    positions: &'a mut [[f32; W]],
    velocities: &'a mut [[f32; W]],
    gains: &'a mut [[f32; W]],
}

pub fn step<const W: usize>(level: Level, step: &Step, points: &mut Points<Cpu>) -> Bounds {
    let forces = Forces {
        repulsion: points.repulsion(points.normalizer.values[0]) / step.exaggeration,
        pull: points.pull.vectors::<W>(),
        stiffness: &points.stiffness.values,
        push: points.push.vectors(),
        drift: points.drift.vectors(),
        batch: points.batch,
    };
    let mut gains = points.gains.vectors_mut().chunks_mut(RUN);
    let runs = points.positions.vectors_mut().chunks_mut(RUN).zip(points.velocities.vectors_mut().chunks_mut(RUN));
    let runs = (0..).step_by(RUN).zip(runs).map(|(first, (positions, velocities))| Run {
        first,
        positions,
        velocities,
        gains: gains.next().unwrap_or_default(),
    });
    let boxes = runs.collect::<Vec<_>>().into_par_iter().map(|run| match run.gains.is_empty() {
        true => dispatch!(level, simd => step_run::<_, W, true>(simd, *step, &forces, run)),
        false => dispatch!(level, simd => step_run::<_, W, false>(simd, *step, &forces, run)),
    });
    boxes.reduce(|| Bounds::EMPTY, Bounds::union)
}

/// `PLAIN` promises that no point has gains, which lets the loop vectorise.
#[simd]
fn step_run<S: Simd, const W: usize, const PLAIN: bool>(_: S, step: Step, forces: &Forces<W>, run: Run<W>) -> Bounds {
    let Run { first, positions, velocities, gains } = run;
    for members in forces.batch.runs(first, positions.len()) {
        let gains = gains.get_mut(members.clone()).unwrap_or_default();
        let (positions, velocities) = (&mut positions[members.clone()], &mut velocities[members.clone()]);
        advance::<W, PLAIN>(step, forces, Run { first: first + members.start, positions, velocities, gains });
    }
    Bounds::of(positions.as_flattened(), W)
}

#[inline(always)]
fn advance<const W: usize, const PLAIN: bool>(step: Step, forces: &Forces<W>, run: Run<W>) {
    let Run { first, positions, velocities, gains } = run;
    let (count, repulsion) = (positions.len(), forces.repulsion);
    let (pull, stiffness) = (&forces.pull[first..][..count], &forces.stiffness[first..][..count]);
    let (push, drift, velocities) =
        (&forces.push[first..][..count], &forces.drift[first..][..count], &mut velocities[..count]);
    for point in 0..count {
        let rate = if step.softening > 0.0 {
            step.rate / (stiffness[point] + step.softening.max(repulsion))
        } else {
            step.rate * step.exaggeration
        };
        let (mut velocity, mut square) = (velocities[point], 0.0);
        for axis in 0..W {
            let carry = step.carry * stiffness[point] * drift[point][axis];
            let mut gradient = pull[point][axis] - repulsion * push[point][axis] + carry;
            if !PLAIN && let Some(gains) = gains.get_mut(point) {
                gains[axis] =
                    if gradient * velocity[axis] < 0.0 { gains[axis] + 0.2 } else { 0.8 * gains[axis] + 0.01 };
                gradient *= gains[axis];
            }
            velocity[axis] = step.momentum * velocity[axis] - rate * gradient;
            square += velocity[axis] * velocity[axis];
        }
        let brake = step.limit / f32::sqrt(square).max(step.limit);
        for axis in 0..W {
            velocities[point][axis] = brake * velocity[axis];
            positions[point][axis] += brake * velocity[axis];
        }
    }
}
