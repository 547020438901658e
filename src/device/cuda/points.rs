//! The points, as every layout kernel is given them.

use bytemuck::{Pod, Zeroable};

use super::Cuda;
use crate::device::Points;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PointArguments {
    tables: [u64; 7],
    normalizer_unit: f32,
    tail: f32,
    count: u32,
    padding: u32,
}

impl Points<Cuda> {
    pub(super) fn arguments(&self) -> PointArguments {
        let mut tables = [self.normalizer.address(); 7];
        let floats = [&self.positions, &self.velocities, &self.pull, &self.stiffness, &self.push, &self.drift];
        tables[..6].copy_from_slice(&floats.map(|table| table.address()));
        PointArguments {
            tables,
            normalizer_unit: self.normalizer_unit() as f32,
            tail: self.tail,
            count: self.count() as u32,
            padding: 0,
        }
    }

    /// The name of a kernel's variant for these points.
    pub(super) fn kernel(&self, name: &str) -> String {
        format!("{name}_{}d", self.dimensions)
    }
}
