//! The anchor carry: clusters are moved toward the distances that their centers have in the input.
//!
//! With s the clusters' shares, m their means on the map, E the distances between those, and D the
//! distances between their centers:
//!
//! ```text
//! scale = Σ s s E² / Σ s s E D        G_c = Σ_e s_e (1 − scale D / E) (m_c − m_e)
//! ```

use crate::{
    device::{Carry, Cluster, Device, Table},
    error::Result,
    matrix::Matrix,
    quantile::quantile,
    stage::source::load_padded,
};

/// A cluster's push fades over this share of the mean squared distance between clusters, so that an
/// island which has left its cluster is not pushed on.
const REACH: f64 = 0.09;

pub struct AnchorCarry<D: Device> {
    distances: Table<D>,
    /// The most that D counts for: one remote center would otherwise decide the scale.
    cap: f32,
}

impl<D: Device> AnchorCarry<D> {
    pub fn new(device: &D, centers: &Matrix<f32>) -> Result<Self> {
        let table = load_padded(device, centers)?;
        Ok(Self { distances: device.distances(&table, &table)?, cap: cap(centers) })
    }

    /// Each cluster's G, from all their `means` and `shares`.
    pub fn gradients(&self, device: &D, means: &[f32], shares: &[f64]) -> Result<Carry> {
        let padded = |mean: &[f32]| std::array::from_fn(|axis| *mean.get(axis).unwrap_or(&0.0));
        let means: Vec<[f32; 4]> = means.chunks(means.len() / shares.len()).map(padded).collect();
        let width = self.distances.width;
        let mut by_axis = vec![0.0; 4 * width];
        for (cluster, (mean, &share)) in means.iter().zip(shares).enumerate() {
            (0..3).for_each(|axis| by_axis[axis * width + cluster] = mean[axis]);
            by_axis[3 * width + cluster] = share as f32;
        }
        let stress = device.stress(&self.distances, self.cap, &by_axis)?;

        let average = |value: &dyn Fn(usize) -> f32| {
            shares.iter().enumerate().map(|(at, share)| share * f64::from(value(at))).sum::<f64>()
        };
        let middle = [0, 1, 2].map(|axis| average(&|cluster| means[cluster][axis]) as f32);
        // Σ s s E² is twice the variance.
        let spread = 2.0 * average(&|cluster| (0..3).map(|axis| (means[cluster][axis] - middle[axis]).powi(2)).sum());
        let scale = (spread / average(&|cluster| stress[cluster][3]).max(1e-30)) as f32;
        let clusters = means.iter().zip(&stress).map(|(&mean, stress)| Cluster {
            mean,
            gradient: std::array::from_fn(|axis| {
                middle.get(axis).map_or(0.0, |middle| mean[axis] - middle - scale * stress[axis])
            }),
        });
        Ok(Carry { clusters: clusters.collect(), falloff: (REACH * spread).max(1e-12).recip() as f32 })
    }
}

/// Twice the distance that nine in ten of some pairs of distinct centers are within.
fn cap(vectors: &Matrix<f32>) -> f32 {
    let count = vectors.rows();
    let distance = |pair: usize| {
        let (a, b) = (vectors.row(pair % count), vectors.row((pair * 7919 + pair / count + 1) % count));
        a.iter().zip(b).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>().sqrt()
    };
    2.0 * quantile((0..512).map(distance).filter(|&distance| distance > 0.0), 0.9).unwrap_or(0.0) as f32
}
