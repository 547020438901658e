//! The points of a map, with all that the descent keeps for each.

use super::sampling::MiniBatch;
use crate::{
    device::{DeviceMatrix, DeviceMemory},
    error::Result,
};

/// Returns how many floats a position takes. In 3D it is padded with a zero, so that it loads as one vector.
pub const fn position_width(dimensions: usize) -> usize {
    dimensions.next_power_of_two()
}

/// The moving points. Each matrix of vectors is [`position_width`] wide.
pub struct Points<D: DeviceMemory> {
    pub dimensions: usize,
    /// The degrees of freedom of the Student-t kernel.
    pub dof: f32,
    pub positions: DeviceMatrix<D>,
    pub velocities: DeviceMatrix<D>,
    /// Σ w u (y_i − y_j), over the point's edges.
    pub attraction: DeviceMatrix<D>,
    /// Σ w u, over the point's edges. It is the diagonal of the attraction's Hessian, with u held fixed.
    pub stiffness: DeviceMatrix<D>,
    /// Σ q u (y_i − y_j), over all other points.
    pub repulsion: DeviceMatrix<D>,
    /// Z = Σ q over all ordered pairs. It is in fixed point, so that the order of adding cannot matter.
    pub normalizer: DeviceMatrix<D, i64>,
    /// The point's share of the gradient of its clusters' stress.
    pub stress_gradient: DeviceMatrix<D>,
    /// Each coordinate's factor on its gradient. It has no rows unless the optimiser has gains.
    pub gains: DeviceMatrix<D>,
    /// The points that move. The attraction on the others may be left stale.
    pub batch: MiniBatch,
}

impl<D: DeviceMemory> Points<D> {
    /// Makes points that are at rest.
    pub fn new(device: &D, positions: &[f32], dimensions: usize, dof: f32) -> Result<Self> {
        let positions = device.upload(positions, position_width(dimensions))?;
        let vectors = || device.filled(positions.rows, positions.width, 0);
        Ok(Self {
            dimensions,
            dof,
            velocities: vectors()?,
            attraction: vectors()?,
            stiffness: device.filled(positions.rows, 1, 0)?,
            repulsion: vectors()?,
            normalizer: device.filled(1, 1, 0)?,
            stress_gradient: vectors()?,
            gains: device.filled(0, positions.width, 0)?,
            batch: MiniBatch::WHOLE,
            positions,
        })
    }

    /// Returns the last repulsion's Z / N, which is about the number of points that are close to each.
    pub fn crowding(&self, device: &D) -> Result<f64> {
        Ok(device.download(&self.normalizer)?[0] as f64 / self.normalizer_unit() / self.count() as f64)
    }

    pub fn count(&self) -> usize {
        self.positions.rows
    }

    /// Returns what 1 counts as in `normalizer`. Z is under N², and the rest is room for the neighbours' repulsion.
    pub fn normalizer_unit(&self) -> f64 {
        2f64.powi(56) / (self.count() as f64).powi(2)
    }

    /// Returns N / Z from the value of `normalizer`, or 0 where nothing repels.
    pub fn repulsion_factor(&self, normalizer: i64) -> f32 {
        if normalizer > 0 { (self.count() as f64 * self.normalizer_unit() / normalizer as f64) as f32 } else { 0.0 }
    }
}

/// Returns the bytes that [`Points`] take, with gains.
pub fn points_bytes(count: usize, dimensions: usize) -> usize {
    count * size_of::<f32>() * (6 * position_width(dimensions) + 1)
}
