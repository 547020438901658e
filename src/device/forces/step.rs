//! One step of the gradient descent.

use bytemuck::{Pod, Zeroable};

/// The coefficients of one step.
///
/// With r = N / (exaggeration Z), a point's gradient is g = attraction − r repulsion + stress_weight stiffness
/// stress_gradient, and its velocity becomes v = momentum v − learning_rate g / (stiffness + max(softening, r)).
///
/// r is how stiffly one close point repels. A loosely held point that stepped further than that allows would be
/// thrown about by each point that it passed, and would shake those in turn.
///
/// With no softening, the step is the classic one instead: v = momentum v − learning_rate exaggeration gain g.
/// A gain grows by 0.2 while g opposes v, and otherwise becomes 0.8 gain + 0.01.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Step {
    pub exaggeration: f32,
    pub momentum: f32,
    pub learning_rate: f32,
    pub stress_weight: f32,
    pub softening: f32,
    /// The velocity is clipped to this length.
    pub limit: f32,
    pub stretch: Stretch,
}

/// A stretch of the map, which follows the step and leaves the velocities as they are.
///
/// A point moves away from `center` by `rate` times its distance from there, or times `reach` if that is less.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Stretch {
    pub center: [f32; 4],
    pub rate: f32,
    pub reach: f32,
}

/// The box around some points. It is not finite if any of them is not.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Bounds {
    pub low: [f32; 4],
    pub high: [f32; 4],
}

impl Bounds {
    pub(in crate::device) const EMPTY: Self = Self { low: [f32::INFINITY; 4], high: [f32::NEG_INFINITY; 4] };

    /// Returns the box around `positions`, whose rows are `width` wide.
    pub fn of(positions: &[f32], width: usize) -> Self {
        // Sixteen running extremes vectorise; lane `i` belongs to axis `i % width`.
        let (mut low, mut high, mut poison) = ([f32::INFINITY; 16], [f32::NEG_INFINITY; 16], [0.0; 16]);
        let mut include = |run: &[f32]| {
            for (lane, &value) in run.iter().enumerate() {
                low[lane] = if value < low[lane] { value } else { low[lane] };
                high[lane] = if value > high[lane] { value } else { high[lane] };
                poison[lane] += value * 0.0;
            }
        };
        let (runs, rest) = positions.as_chunks::<16>();
        runs.iter().for_each(|run| include(run));
        include(rest);
        let mut bounds = Self::EMPTY;
        for lane in 0..16 {
            let high = if poison[lane] == 0.0 { high[lane] } else { f32::INFINITY };
            bounds.low[lane % width] = bounds.low[lane % width].min(low[lane]);
            bounds.high[lane % width] = bounds.high[lane % width].max(high);
        }
        bounds
    }

    pub(in crate::device) fn union(self, other: Self) -> Self {
        let low = std::array::from_fn(|axis| self.low[axis].min(other.low[axis]));
        Self { low, high: std::array::from_fn(|axis| self.high[axis].max(other.high[axis])) }
    }

    pub fn extent(&self, axis: usize) -> f32 {
        self.high[axis] - self.low[axis]
    }
}
