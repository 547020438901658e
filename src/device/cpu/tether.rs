//! The pull of each point's centers.

use rayon::prelude::*;

use super::{Cpu, POINTS_PER_TASK};
use crate::device::{Points, Table, Ties};

pub fn tether<const W: usize>(ties: &Ties<Cpu>, centers: &Table<Cpu>, strength: f32, points: &mut Points<Cpu>) {
    let (positions, centers, tail, batch) =
        (points.positions.vectors::<W>(), centers.vectors::<W>(), points.tail, points.batch);
    let tasks = points
        .pull
        .vectors_mut::<W>()
        .par_chunks_mut(POINTS_PER_TASK)
        .zip(points.stiffness.values.par_chunks_mut(POINTS_PER_TASK));
    tasks.enumerate().for_each(|(task, (pull, stiffness))| {
        for at in batch.runs(task * POINTS_PER_TASK, pull.len()).flatten() {
            let point = task * POINTS_PER_TASK + at;
            for tie in ties.row(point) {
                let offset: [f32; W] =
                    std::array::from_fn(|axis| positions[point][axis] - centers[tie.center as usize][axis]);
                let tension = strength * tie.weight * tail / offset.iter().fold(tail, |sum, value| sum + value * value);
                pull[at].iter_mut().zip(offset).for_each(|(pull, offset)| *pull += tension * offset);
                stiffness[at] += tension;
            }
        }
    });
}
