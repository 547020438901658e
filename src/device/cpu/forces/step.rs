//! One step of the descent.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::view::POINTS_PER_TASK;
use crate::device::{MiniBatch, Points, Step, Stretch, cpu::Cpu};

const RUN: usize = 8 * POINTS_PER_TASK;

/// The forces on all points.
struct Terms<'a, const W: usize> {
    attraction: &'a [[f32; W]],
    stiffness: &'a [f32],
    repulsion: &'a [[f32; W]],
    /// This is N / (exaggeration Z).
    repulsion_factor: f32,
    stress_gradient: &'a [[f32; W]],
    batch: MiniBatch,
}

/// A run of points from `first` on. `gains` is empty where there are none.
struct PointRun<'a, const W: usize> {
    first: usize,
    positions: &'a mut [[f32; W]],
    velocities: &'a mut [[f32; W]],
    gains: &'a mut [[f32; W]],
}

pub fn step<const W: usize>(level: Level, step: &Step, points: &mut Points<Cpu>) {
    let forces = Terms {
        repulsion_factor: points.repulsion_factor(points.normalizer.values[0]) / step.exaggeration,
        attraction: points.attraction.vectors::<W>(),
        stiffness: &points.stiffness.values,
        repulsion: points.repulsion.vectors(),
        stress_gradient: points.stress_gradient.vectors(),
        batch: points.batch,
    };
    let mut gains = points.gains.vectors_mut().chunks_mut(RUN);
    let runs = points.positions.vectors_mut().chunks_mut(RUN).zip(points.velocities.vectors_mut().chunks_mut(RUN));
    let runs = (0..).step_by(RUN).zip(runs).map(|(first, (positions, velocities))| PointRun {
        first,
        positions,
        velocities,
        gains: gains.next().unwrap_or_default(),
    });
    runs.collect::<Vec<_>>().into_par_iter().for_each(|run| match run.gains.is_empty() {
        true => dispatch!(level, simd => step_run::<_, W, true>(simd, *step, &forces, run)),
        false => dispatch!(level, simd => step_run::<_, W, false>(simd, *step, &forces, run)),
    });
}

/// `PLAIN` promises that no point has gains, which lets the loop vectorise.
#[simd]
fn step_run<S: Simd, const W: usize, const PLAIN: bool>(_: S, step: Step, forces: &Terms<W>, run: PointRun<W>) {
    let PointRun { first, positions, velocities, gains } = run;
    for members in forces.batch.runs(first, positions.len()) {
        let gains = gains.get_mut(members.clone()).unwrap_or_default();
        let (positions, velocities) = (&mut positions[members.clone()], &mut velocities[members.clone()]);
        advance::<W, PLAIN>(step, forces, PointRun { first: first + members.start, positions, velocities, gains });
    }
    if step.stretch.rate > 0.0 {
        stretch(step.stretch, positions);
    }
}

#[inline(always)]
fn advance<const W: usize, const PLAIN: bool>(step: Step, forces: &Terms<W>, run: PointRun<W>) {
    let PointRun { first, positions, velocities, gains } = run;
    let (count, repulsion_factor) = (positions.len(), forces.repulsion_factor);
    let (attraction, stiffness) = (&forces.attraction[first..][..count], &forces.stiffness[first..][..count]);
    let (repulsion, stress_gradient, velocities) =
        (&forces.repulsion[first..][..count], &forces.stress_gradient[first..][..count], &mut velocities[..count]);
    for point in 0..count {
        let rate = if step.softening > 0.0 {
            step.learning_rate / (stiffness[point] + step.softening.max(repulsion_factor))
        } else {
            step.learning_rate * step.exaggeration
        };
        let (mut velocity, mut square) = (velocities[point], 0.0);
        for axis in 0..W {
            let stress = step.stress_weight * stiffness[point] * stress_gradient[point][axis];
            let mut gradient = attraction[point][axis] - repulsion_factor * repulsion[point][axis] + stress;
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

#[inline(always)]
fn stretch<const W: usize>(Stretch { center, rate, reach }: Stretch, positions: &mut [[f32; W]]) {
    for position in positions {
        let offset: [f32; W] = std::array::from_fn(|axis| position[axis] - center[axis]);
        let distance = offset.iter().map(|offset| offset * offset).sum::<f32>().sqrt();
        let factor = rate * (reach / distance).min(1.0);
        (0..W).for_each(|axis| position[axis] += factor * offset[axis]);
    }
}
