//! The pull of each point's centers.

use rayon::prelude::*;

use super::{Cpu, POINTS_PER_TASK};
use crate::device::{Points, Table, Ties};

pub fn tether<const W: usize>(ties: &Ties<Cpu>, centers: &Table<Cpu>, strength: f32, points: &mut Points<Cpu>) {
    let (positions, centers, tail, batch) =
        (points.positions.vectors::<W>(), centers.vectors::<W>(), points.tail, points.batch);
    let all = points.pull.vectors_mut::<W>().par_iter_mut().zip(&mut *points.stiffness.values).enumerate();
    all.with_min_len(POINTS_PER_TASK).filter(|&(point, _)| batch.holds(point as u32)).for_each(
        |(point, (pull, stiffness))| {
            for tie in ties.row(point) {
                let offset: [f32; W] =
                    std::array::from_fn(|axis| positions[point][axis] - centers[tie.center as usize][axis]);
                let tension = strength * tie.weight * tail / offset.iter().fold(tail, |sum, value| sum + value * value);
                pull.iter_mut().zip(offset).for_each(|(pull, offset)| *pull += tension * offset);
                *stiffness += tension;
            }
        },
    );
}
