//! The random choices that a device makes for itself, from a key. kernels/forces/points.cuh makes the same.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::device::host;

/// One of `count` random parts of the points, which are dealt out in short runs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct MiniBatch {
    pub key: u32,
    pub index: u32,
    pub count: u32,
}

impl MiniBatch {
    pub const WHOLE: Self = Self { key: 0, index: 0, count: 1 };
    /// This many consecutive points stay together, so that a batch reads whole cache lines.
    const RUN: usize = 16;

    pub fn holds(self, point: usize) -> bool {
        self.count == 1 || draw(self.key, (point / Self::RUN) as u32, self.count) == self.index
    }

    /// Returns the members among `len` points from `first` on, counted from there. `first` must begin a run.
    pub(in crate::device) fn runs(self, first: usize, len: usize) -> impl Iterator<Item = Range<usize>> {
        let runs = host::runs(len, if self.count == 1 { len } else { Self::RUN });
        runs.filter(move |run| self.holds(first + run.start))
    }
}

/// A systematic sample for each point: from a random start, every `stride`-th point, going round.
///
/// With the points gathered in that order, each sample lies in one piece of memory. Near points have near numbers,
/// so a sample also covers the map more evenly than independent draws would.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct NegativeSample {
    pub(in crate::device) key: u32,
    pub(in crate::device) points: u32,
    pub(in crate::device) stride: u32,
    pub(in crate::device) size: u32,
}

impl NegativeSample {
    /// Makes samples of `size` of the `points`, or of all if they are fewer.
    pub fn new(points: usize, size: usize, key: u32) -> Self {
        fn common_divisor(a: usize, b: usize) -> usize {
            if b == 0 { a } else { common_divisor(b, a % b) }
        }
        // Steps of the golden ratio leave the most even gaps, and one with no common divisor reaches every point.
        let golden = (0.618_033_988_75 * points as f64) as usize;
        let stride = (golden..).find(|&stride| common_divisor(points, stride) == 1).expect("points + 1 is one");
        Self { key, points: points as u32, stride: stride as u32, size: size.min(points) as u32 }
    }

    /// Returns how many points each sampled one stands for.
    pub fn weight(self) -> f32 {
        self.points as f32 / self.size.max(1) as f32
    }

    /// Returns the point at a place in the round.
    #[inline(always)]
    pub(in crate::device) fn point_at(self, place: usize) -> usize {
        place * self.stride as usize % self.points as usize
    }

    /// Returns the place at which a point's sample begins.
    #[inline(always)]
    pub(in crate::device) fn start(self, point: usize) -> usize {
        draw(self.key, point as u32, self.points) as usize
    }
}

/// Returns a number under `count`, for each `index`.
#[inline(always)]
fn draw(key: u32, index: u32, count: u32) -> u32 {
    ((u64::from(scramble(scramble(index) ^ key)) * u64::from(count)) >> 32) as u32
}

/// This is the finaliser of MurmurHash3, a bijection that is cheap enough for an inner loop.
#[inline(always)]
fn scramble(mut bits: u32) -> u32 {
    bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
    bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
    bits ^ bits >> 16
}
