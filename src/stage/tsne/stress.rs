//! Moves the clusters toward the distances that they have in the input, by the gradient of the stress of metric MDS.
//! Users know its weight as `layout.anchor_carry`.
//!
//! With s the clusters' shares, m their means on the map, E the distances between those, and D their
//! [`distances`] in the input:
//!
//! ```text
//! scale = Σ s s E² / Σ s s E D        G_c = Σ_e s_e (1 − scale D / E) (m_c − m_e)
//! ```

use crate::{
    artifact::Anchors,
    device::{ClusterGradient, Device, DeviceMatrix, StressGradients},
    error::Result,
    matrix::Matrix,
    quantile::{median, quantile},
    random::{Purpose, Random},
    stage::rows::load_padded,
};

/// A cluster's push fades over this share of the mean squared distance between clusters, so that an
/// island which has left its cluster is not pushed on.
const REACH: f64 = 0.09;
/// How much a cluster's excess variance counts in D². At 1, D² would be the mean d² between two clusters' rows, less a
/// constant. 2 kept the large-scale arrangement better on images, words and sentences, and changed nothing on others.
const DIFFUSENESS: f32 = 2.0;
/// How many pairs of clusters tell the usual distance.
const PAIRS: usize = 1024;

pub struct ClusterStress<D: Device> {
    distances: DeviceMatrix<D>,
}

impl<D: Device> ClusterStress<D> {
    pub fn new(device: &D, anchors: &Anchors) -> Result<Self> {
        Ok(Self { distances: distances(device, anchors)? })
    }

    /// Returns each cluster's G, from all their `means` and `shares`.
    pub fn gradients(&self, device: &D, means: &[f32], shares: &[f64]) -> Result<StressGradients> {
        let padded = |mean: &[f32]| std::array::from_fn(|axis| *mean.get(axis).unwrap_or(&0.0));
        let means: Vec<[f32; 4]> = means.chunks(means.len() / shares.len()).map(padded).collect();
        let width = self.distances.width;
        let mut by_axis = vec![0.0; 4 * width];
        for (cluster, (mean, &share)) in means.iter().zip(shares).enumerate() {
            (0..3).for_each(|axis| by_axis[axis * width + cluster] = mean[axis]);
            by_axis[3 * width + cluster] = share as f32;
        }
        let stress = device.stress(&self.distances, &by_axis)?;

        let average = |value: &dyn Fn(usize) -> f32| {
            shares.iter().enumerate().map(|(at, share)| share * f64::from(value(at))).sum::<f64>()
        };
        let middle = [0, 1, 2].map(|axis| average(&|cluster| means[cluster][axis]) as f32);
        // Σ s s E² is twice the variance.
        let spread = 2.0 * average(&|cluster| (0..3).map(|axis| (means[cluster][axis] - middle[axis]).powi(2)).sum());
        let scale = (spread / average(&|cluster| stress[cluster][3]).max(1e-30)) as f32;
        let clusters = means.iter().zip(&stress).map(|(&mean, stress)| ClusterGradient {
            mean,
            gradient: std::array::from_fn(|axis| {
                middle.get(axis).map_or(0.0, |middle| mean[axis] - middle - scale * stress[axis])
            }),
        });
        Ok(StressGradients { clusters: clusters.collect(), falloff: (REACH * spread).max(1e-12).recip() as f32 })
    }
}

/// Returns the distances between the clusters' centers, lengthened for diffuse clusters and shortened for tight ones.
///
/// In many dimensions a diffuse cluster's center lies near the middle of the data, while its rows are far from all
/// others.
fn distances<D: Device>(device: &D, anchors: &Anchors) -> Result<DeviceMatrix<D>> {
    let (count, centers) = (anchors.vectors.rows(), load_padded(device, &anchors.vectors)?);
    let between = device
        .distances(&centers, &centers)
        .and_then(|table| Ok(Matrix::new(device.download(&table)?, table.width)))?;
    let usual = median(anchors.variances.iter().copied()).unwrap_or_default();
    let excess = Vec::from_iter(anchors.variances.iter().map(|variance| DIFFUSENESS * (variance - usual)));
    let distance = |between: f32, excess: f32| (between * between + excess).max(0.0).sqrt();

    // Without a cap, one remote cluster would decide the scale.
    let random = Random::new(0, Purpose::Pairs);
    let pairs = (0..PAIRS).map(|pair| [0, 1].map(|side| random.below(2 * pair + side, count))).filter(|[a, b]| a != b);
    let some = pairs.map(|[a, b]| distance(between.row(a)[b], excess[a] + excess[b]));
    let cap = 2.0 * quantile(some.filter(|&distance| distance > 0.0), 0.9).unwrap_or_default();

    device.build(count, between.width(), |first, rows: &mut [f32]| {
        for (center, row) in (first..).zip(rows.chunks_exact_mut(between.width())) {
            row.fill(0.0);
            for ((out, &between), other) in row.iter_mut().zip(between.row(center)).zip(&excess) {
                *out = distance(between, excess[center] + other).min(cap);
            }
        }
    })
}
