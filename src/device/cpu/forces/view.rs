//! What every force reads of the points, apart from what it writes.

use crate::device::{DeviceMatrix, MiniBatch, Points, cpu::Cpu};

/// How many points one task takes. Sums are made task by task, so this is part of the result.
pub const POINTS_PER_TASK: usize = 1024;

#[derive(Clone, Copy)]
pub struct PointsView<'a> {
    pub positions: &'a DeviceMatrix<Cpu>,
    pub dof: f32,
    pub batch: MiniBatch,
}

/// The points, borrowed such that attraction and repulsion can be written at the same time.
pub struct SplitPoints<'a> {
    pub view: PointsView<'a>,
    pub attraction: &'a mut DeviceMatrix<Cpu>,
    pub stiffness: &'a mut DeviceMatrix<Cpu>,
    pub repulsion: &'a mut DeviceMatrix<Cpu>,
}

impl Points<Cpu> {
    pub(super) fn split(&mut self) -> SplitPoints<'_> {
        let view = PointsView { positions: &self.positions, dof: self.dof, batch: self.batch };
        SplitPoints {
            view,
            attraction: &mut self.attraction,
            stiffness: &mut self.stiffness,
            repulsion: &mut self.repulsion,
        }
    }
}
