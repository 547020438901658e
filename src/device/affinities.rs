//! From distances to t-SNE's symmetric affinities.

use super::{
    host::zeroed,
    memory::{DeviceMatrix, DeviceMemory},
};
use crate::error::Result;

pub trait Affinities: DeviceMemory {
    /// Turns each row of distances, nearest first, into conditional probabilities p(j|i). Equal distances get equal
    /// shares.
    fn calibrate(&self, rows: &mut DeviceMatrix<Self>, calibration: Calibration) -> Result<()>;

    /// Returns (P + Pᵀ) / 2. A row holds its own `neighbors` in their order, and then its reverse neighbours by id.
    fn symmetrize(&self, neighbors: &DeviceMatrix<Self, u32>, probabilities: &DeviceMatrix<Self>) -> Result<Csr>;

    /// Calibrates rows of `k` distances that are on the host.
    fn probabilities(&self, distances: &[f32], k: usize, calibration: Calibration) -> Result<Vec<f32>> {
        let mut rows = self.upload(distances, k)?;
        self.calibrate(&mut rows, calibration)?;
        self.download(&rows)
    }
}

/// How distances become probabilities p ∝ exp(−β d²).
#[derive(Clone, Copy)]
pub struct Calibration {
    /// Whether they are d² already.
    pub squared: bool,
    /// Each row's precision β is solved for so that its probabilities have this perplexity.
    pub perplexity: f32,
}

impl Calibration {
    pub(super) const MOST_STEPS: u32 = 48;
    /// The search ends within this of the wanted entropy, which is about the relative error in the perplexity.
    pub(super) const TOLERANCE: f32 = 1e-4;
    /// Where ties make the perplexity unreachable, ln β stops here, short of overflow.
    pub(super) const MOST_LOG_BETA: f32 = 80.0;
}

/// A sparse matrix in compressed sparse row (CSR) form.
pub struct Csr {
    pub offsets: Vec<i64>,
    pub columns: Vec<u32>,
    pub values: Vec<f32>,
}

impl Csr {
    /// Makes zeroed rows, each with room for its `k` neighbours and its number of one-way `reverse_edges`.
    pub(super) fn with_reverse_edges(k: usize, reverse_edges: &[u32]) -> Self {
        let mut offsets = zeroed(reverse_edges.len() + 1);
        for (row, &count) in reverse_edges.iter().enumerate() {
            offsets[row + 1] = offsets[row] + k as i64 + i64::from(count);
        }
        let entries = offsets[reverse_edges.len()] as usize;
        Self { offsets, columns: zeroed(entries), values: zeroed(entries) }
    }
}
