//! The anchor carry: clusters are moved toward the distances that their centers have in the input.
//!
//! With s the clusters' shares, m their means on the map, E the distances between those, and D the
//! distances between their centers:
//!
//! ```text
//! scale = Σ s s E² / Σ s s E D        G_c = Σ_e s_e (1 − scale D / E) (m_c − m_e)
//! ```

use rayon::prelude::*;

use super::Order;
use crate::{
    artifact::{Anchors, Weights},
    device::{Carry, Cluster, Device, Groups, Lists, Points, Table, Tie, Ties},
    error::Result,
    stage::space::{load_padded, quantile},
};

/// A cluster's push fades over this share of the mean squared distance between clusters, so that an
/// island which has left its cluster is not pushed on.
const REACH: f64 = 0.09;

pub struct Anchoring<D: Device> {
    ties: Ties<D>,
    clusters: Lists<D>,
    shares: Vec<f64>,
    distances: Table<D>,
    /// The most that D counts for: one remote center would otherwise decide the scale.
    cap: f32,
}

impl<D: Device> Anchoring<D> {
    pub fn new(device: &D, weights: &Weights, anchors: &Anchors, order: &Order) -> Result<Self> {
        let (points, width) = (order.rows.len(), weights.centers.width());
        let ties = device.build(points, width, |first, ties: &mut [Tie]| {
            for (&row, ties) in order.rows[first..].iter().zip(ties.chunks_exact_mut(width)) {
                let sources = weights.centers.row(row as usize).iter().zip(weights.center_weights.row(row as usize));
                ties.iter_mut().zip(sources).for_each(|(tie, (&center, &weight))| *tie = Tie { center, weight });
            }
        })?;
        let nearest: Vec<u32> = order.rows.par_iter().map(|&row| weights.centers.row(row as usize)[0]).collect();
        let clusters = Groups::new(points, anchors.vectors.rows(), |point| [nearest[point]]);
        let shares = clusters.iter().map(|members| members.len() as f64 / points as f64).collect();
        let centers = load_padded(device, &anchors.vectors)?;
        let distances = device.distances(&centers, &centers)?;
        Ok(Self { ties, clusters: Lists::new(device, &clusters)?, shares, distances, cap: cap(anchors) })
    }

    pub fn set_drift(&self, device: &D, points: &mut Points<D>) -> Result<()> {
        let means = device.means(&points.positions, &self.clusters)?;
        let means: Vec<[f32; 4]> = means
            .chunks(points.positions.width)
            .map(|mean| std::array::from_fn(|axis| *mean.get(axis).unwrap_or(&0.0)))
            .collect();
        let width = self.distances.width;
        let mut by_axis = vec![0.0; 4 * width];
        for (cluster, (mean, &share)) in means.iter().zip(&self.shares).enumerate() {
            (0..3).for_each(|axis| by_axis[axis * width + cluster] = mean[axis]);
            by_axis[3 * width + cluster] = share as f32;
        }
        let stress = device.stress(&self.distances, self.cap, &by_axis)?;

        let average = |value: &dyn Fn(usize) -> f32| {
            self.shares.iter().enumerate().map(|(at, share)| share * f64::from(value(at))).sum::<f64>()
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
        let carry = Carry { clusters: clusters.collect(), falloff: (REACH * spread).max(1e-12).recip() as f32 };
        device.drift(&self.ties, &carry, points)
    }
}

/// Twice the distance that nine in ten of some pairs of distinct centers are within.
fn cap(anchors: &Anchors) -> f32 {
    let (vectors, count) = (&anchors.vectors, anchors.vectors.rows());
    let distance = |pair: usize| {
        let (a, b) = (vectors.row(pair % count), vectors.row((pair * 7919 + pair / count + 1) % count));
        a.iter().zip(b).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>().sqrt()
    };
    2.0 * quantile((0..512).map(distance).filter(|&distance| distance > 0.0).collect(), 0.9).unwrap_or(0.0) as f32
}
