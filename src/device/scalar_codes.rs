//! Scalar quantisation: rows rounded to one byte a coordinate. They are a quarter as much to fetch, and rule out most
//! of a refinement's candidates. They never rule out one that would be kept, so a result does not depend on them.

use bytemuck::{Pod, Zeroable};

/// A row of codes begins with this. Its signed bytes follow, and zeros fill its last cache line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct CodeScale {
    /// What a code of 1 stands for.
    pub unit: f32,
    /// This is the squared length of the rounded row.
    pub norm: f32,
    /// This is the distance from the row to the rounded row.
    pub error: f32,
    pub padding: f32,
}

impl CodeScale {
    /// Returns whether two rows must be farther apart than `distance`, given the `product` of their codes. The factors
    /// allow for rounding.
    #[inline(always)]
    pub(super) fn is_beyond(self, other: Self, product: i32, distance: f32) -> bool {
        let rounded = 0.999_99 * (self.norm + other.norm) - 2.0 * self.unit * other.unit * product as f32;
        rounded > 1.004 * (distance + self.error + other.error).powi(2) + 1e-30
    }
}

/// Returns how many 32-bit words the codes of a row take. It is `None` for rows so narrow that codes would save
/// nothing, or so wide that their product could overflow.
pub fn scalar_code_words(width: usize) -> Option<usize> {
    (48..=1 << 14).contains(&width).then(|| (size_of::<CodeScale>() + width).next_multiple_of(64) / size_of::<u32>())
}
