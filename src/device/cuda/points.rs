//! The points, as every layout kernel is given them.

use bytemuck::{Pod, Zeroable};

use super::{Cuda, launch::Launch};
use crate::{
    device::{Batch, Points, Table, Ties},
    error::Result,
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PointArguments {
    tables: [u64; 6],
    gains: u64,
    normalizer: u64,
    normalizer_unit: f32,
    tail: f32,
    count: u32,
    batch: Batch,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct TiedArguments {
    points: PointArguments,
    ties: u64,
    centers: u64,
    width: u32,
    factor: f32,
}

impl Points<Cuda> {
    pub(super) fn arguments(&self) -> PointArguments {
        PointArguments {
            tables: [&self.positions, &self.velocities, &self.pull, &self.stiffness, &self.push, &self.drift]
                .map(Table::address),
            gains: if self.gains.rows == 0 { 0 } else { self.gains.address() },
            normalizer: self.normalizer.address(),
            normalizer_unit: self.normalizer_unit() as f32,
            tail: self.tail,
            count: self.count() as u32,
            batch: self.batch,
        }
    }

    /// Launches a thread for each point, with its ties and a table that has a row for each center.
    pub(super) fn launch_with_ties(
        &mut self,
        cuda: &Cuda,
        name: &str,
        ties: &Ties<Cuda>,
        centers: u64,
        factor: f32,
    ) -> Result<()> {
        let arguments =
            TiedArguments { points: self.arguments(), ties: ties.address(), centers, width: ties.width as u32, factor };
        cuda.launch(self.kernel(name), Launch::threads(self.count()), &[&arguments])
    }

    /// The name of a kernel's variant for these points.
    pub(super) fn kernel(&self, name: &str) -> String {
        format!("{name}_{}d", self.dimensions)
    }
}
