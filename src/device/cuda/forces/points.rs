//! The points, as every kernel of the descent is given them.

use crate::device::{
    Points,
    cuda::{
        Cuda,
        arguments::PointsArguments,
        kernel::{Kernel, MutPointer},
    },
};

impl Points<Cuda> {
    pub(super) fn arguments(&self) -> PointsArguments {
        PointsArguments {
            positions: self.positions.output(),
            velocities: self.velocities.output(),
            attraction: self.attraction.output(),
            stiffness: self.stiffness.output(),
            repulsion: self.repulsion.output(),
            stress_gradient: self.stress_gradient.output(),
            gains: if self.gains.rows == 0 { MutPointer::default() } else { self.gains.output() },
            normalizer: self.normalizer.output(),
            normalizer_unit: self.normalizer_unit() as f32,
            dof: self.dof,
            count: self.count() as u32,
            batch: self.batch,
        }
    }

    /// Chooses between a kernel's variants for 2D and for 3D.
    pub(super) fn kernel<'a, A>(&self, variants: &'a [Kernel<A>; 2]) -> &'a Kernel<A> {
        &variants[self.dimensions - 2]
    }
}
