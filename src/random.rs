//! Counter-based random numbers: each depends on its seed, purpose and index alone, so threads cannot reorder them.

/// Says what a stream of numbers is for, so that no two uses share numbers. The position of a variant seeds its stream,
/// so reordering the variants changes every result.
#[derive(Clone, Copy)]
pub enum Purpose {
    Space,
    Sample,
    FirstCenters,
    Reseed,
    Recall,
    Principal,
    Start,
    Negatives,
    Codebook,
    Prepare,
    Evaluate,
    Batches,
    Pairs,
    Grid,
    Size,
}

/// A stream of random numbers that can be read at any index.
#[derive(Clone, Copy)]
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64, purpose: Purpose) -> Self {
        Self(mix(seed)).fork(purpose as usize)
    }

    /// Returns an independent stream for each `index`.
    pub fn fork(self, index: usize) -> Self {
        Self(self.bits(index))
    }

    /// Returns the 64 random bits at `index`, which are that output of SplitMix64 from this state.
    pub fn bits(self, index: usize) -> u64 {
        mix(self.0.wrapping_add((index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
    }

    /// Returns a number that is uniform in `0..count`.
    pub fn below(self, index: usize, count: usize) -> usize {
        ((u128::from(self.bits(index)) * count as u128) >> 64) as usize
    }

    /// Returns a roughly normal number with mean 0 and variance 1. It is the scaled sum of four uniform numbers.
    pub fn normal(self, index: usize) -> f32 {
        let bits = self.bits(index);
        let sum: u64 = (0..4).map(|part| bits >> (16 * part) & 0xffff).sum();
        (sum as f32 / 65_535.0 - 2.0) * 3f32.sqrt()
    }

    /// Returns a stratified sample of up to `count` distinct rows in ascending order. It has one row from each of
    /// `count` equal strata of `0..rows`.
    pub fn sample(self, count: usize, rows: usize) -> Vec<u32> {
        let count = count.min(rows);
        let start = |stratum: usize| stratum * rows / count;
        let pick = |stratum: usize| start(stratum) + self.below(stratum, start(stratum + 1) - start(stratum));
        (0..count).map(|stratum| pick(stratum) as u32).collect()
    }
}

/// Applies the output function of SplitMix64 (Steele, Lea and Flood, 2014).
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
