//! The attraction of each point's centers.

use rayon::prelude::*;

use super::view::POINTS_PER_TASK;
use crate::device::{CenterWeights, DeviceMatrix, Points, cpu::Cpu};

pub fn attract_to_centers<const W: usize>(
    center_weights: &CenterWeights<Cpu>,
    centers: &DeviceMatrix<Cpu>,
    strength: f32,
    points: &mut Points<Cpu>,
) {
    let (positions, centers, dof, batch) =
        (points.positions.vectors::<W>(), centers.vectors::<W>(), points.dof, points.batch);
    let tasks = points
        .attraction
        .vectors_mut::<W>()
        .par_chunks_mut(POINTS_PER_TASK)
        .zip(points.stiffness.values.par_chunks_mut(POINTS_PER_TASK));
    tasks.enumerate().for_each(|(task, (attraction, stiffness))| {
        for at in batch.runs(task * POINTS_PER_TASK, attraction.len()).flatten() {
            let point = task * POINTS_PER_TASK + at;
            for center_weight in center_weights.row(point) {
                let offset: [f32; W] =
                    std::array::from_fn(|axis| positions[point][axis] - centers[center_weight.center as usize][axis]);
                let tension =
                    strength * center_weight.weight * dof / offset.iter().fold(dof, |sum, value| sum + value * value);
                attraction[at].iter_mut().zip(offset).for_each(|(attraction, offset)| *attraction += tension * offset);
                stiffness[at] += tension;
            }
        }
    });
}
