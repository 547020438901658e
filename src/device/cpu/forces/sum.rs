//! One point's repulsion from others that are taken a vector at a time.

use fearless_simd::prelude::*;

use crate::device::cpu::simd::{axes, decay, log};

/// Holds Σ q u (y − y_j) and Σ q, by lane.
pub struct RepulsionSum<S, V, const W: usize> {
    simd: S,
    position: [f32; W],
    dof: f32,
    sums: [V; W],
    total: V,
}

impl<S: Simd, V: SimdFloat<S, Element = f32>, const W: usize> RepulsionSum<S, V, W> {
    #[inline(always)]
    pub fn new(simd: S, position: [f32; W], dof: f32) -> Self {
        let zero = V::splat(simd, 0.0);
        Self { simd, position, dof, sums: [zero; W], total: zero }
    }

    /// Adds a vector of other points. `others(axis)` gives their coordinates, and `counted(d²)` 1 for each that counts
    /// and 0 for the rest.
    #[inline(always)]
    pub fn add(&mut self, others: impl Fn(usize) -> V, counted: impl Fn(V) -> V) {
        let (simd, dof) = (self.simd, self.dof);
        let (mut offsets, mut square) = (self.sums, V::splat(simd, 0.0));
        for (axis, offset) in offsets[..axes(W)].iter_mut().enumerate() {
            *offset = V::splat(simd, self.position[axis]) - others(axis);
            square = offset.mul_add(*offset, square);
        }
        let u = V::splat(simd, dof) / (square + dof);
        let mut q = u;
        if dof != 1.0 {
            q.as_mut_slice().iter_mut().for_each(|q| *q = decay(-dof * log(*q)));
        }
        q *= counted(square);
        self.total += q;
        for (sum, offset) in self.sums[..axes(W)].iter_mut().zip(offsets) {
            *sum = (q * u).mul_add(offset, *sum);
        }
    }

    /// Returns the repulsion and Σ q, times `weight`.
    #[inline(always)]
    pub fn finish(self, weight: f32) -> ([f32; W], f64) {
        let mut repulsion = [0.0; W];
        for (repulsion, sum) in repulsion[..axes(W)].iter_mut().zip(self.sums) {
            *repulsion = weight * sum.reduce_sum();
        }
        (repulsion, (weight * self.total.reduce_sum()).into())
    }
}
