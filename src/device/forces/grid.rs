//! The grid on which the repulsion is interpolated.

use bytemuck::{Pod, Zeroable};

/// How many taps a blur has.
pub const TAPS: usize = 13;

/// A pyramid of grids, each with cells twice as wide as the last, and the blurs that sum to q.
///
/// Charges go down a level by [1 4 6 4 1] / 8 along each axis, coarse node J lying at fine node 2J − 2.
/// Potentials come back up by the transpose.
pub struct Grid {
    /// Where the finest level's first node is.
    pub origin: [f32; 3],
    /// The finest level's spacing.
    pub cell: f32,
    /// Each level's number of nodes along each axis, which is 1 along an axis that the map lacks. x is contiguous.
    pub levels: Vec<[usize; 3]>,
    /// The narrow blur of the finest level, then the wide blur of each level.
    pub blurs: Vec<Blur>,
    /// What a point adds to the field at its own place, on average. It is about 1.
    pub own_term: f32,
}

/// A separable filter: `taps` along each axis, times `weight`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Blur {
    pub weight: f32,
    pub taps: [f32; TAPS],
}
