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
    quantile::median,
    random::{Purpose, Random},
    stage::rows::load_padded,
};

/// A cluster's push fades over this share of the mean squared distance between clusters, so that an
/// island which has left its cluster is not pushed on.
const REACH: f64 = 0.09;
/// How much a cluster's excess variance counts in D². At 1, D² would be the mean d² between two clusters' rows, less a
/// constant. More kept the large-scale arrangement better on images, words and sentences, and changed nothing on
/// others.
const DIFFUSENESS: f32 = 1.7;
/// How many pairs of clusters tell how the distances are distributed.
const PAIRS: usize = 4096;
/// Distances are capped at this many times their median, or one remote cluster would decide the scale.
const CAP: f32 = 2.0;
/// How much a distance's rank, from 0 to 1, counts beside its share of the mean distance.
const RANK_WEIGHT: f32 = 1.5;
/// The distances are ranked by a table of this many steps.
const RANK_STEPS: usize = 4096;
/// The stress has its nominal weight on a map with this mean squared distance between clusters, which is usual during
/// the early iterations. The neighbours' pull weakens as the map grows, and the stress must weaken with it.
const NOMINAL_SPREAD: f64 = 600.0;
/// On a smaller map the weight grows by up to this factor.
const MOST_FIRMNESS: f64 = 30.0;

pub struct ClusterStress<D: Device> {
    distances: DeviceMatrix<D>,
    /// The least factor on the weight.
    lasting: f64,
}

impl<D: Device> ClusterStress<D> {
    pub fn new(device: &D, anchors: &Anchors, lasting: f64) -> Result<Self> {
        Ok(Self { distances: distances(device, anchors)?, lasting })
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
        let firmness = (NOMINAL_SPREAD / spread).clamp(self.lasting, MOST_FIRMNESS) as f32;
        let clusters = means.iter().zip(&stress).map(|(&mean, stress)| ClusterGradient {
            mean,
            gradient: std::array::from_fn(|axis| {
                middle.get(axis).map_or(0.0, |middle| firmness * (mean[axis] - middle - scale * stress[axis]))
            }),
        });
        Ok(StressGradients { clusters: clusters.collect(), falloff: (REACH * spread).max(1e-12).recip() as f32 })
    }
}

/// Returns the distances between the clusters' centers, lengthened for diffuse clusters and shortened for tight ones.
///
/// In many dimensions a diffuse cluster's center lies near the middle of the data, while its rows are far from all
/// others.
///
/// Each distance is then averaged with its rank. Distances alone would throw remote clusters far out, and shrink the
/// bulk of heavy-tailed data to a speck. Ranks alone would not tell a little farther from much farther.
fn distances<D: Device>(device: &D, anchors: &Anchors) -> Result<DeviceMatrix<D>> {
    let (count, centers) = (anchors.vectors.rows(), load_padded(device, &anchors.vectors)?);
    let between = device
        .distances(&centers, &centers)
        .and_then(|table| Ok(Matrix::new(device.download(&table)?, table.width)))?;
    let usual = median(anchors.variances.iter().copied()).unwrap_or_default();
    let excess = Vec::from_iter(anchors.variances.iter().map(|variance| DIFFUSENESS * (variance - usual)));
    let distance = |between: f32, excess: f32| (between * between + excess).max(0.0).sqrt();

    // Pairs are drawn as pairs of rows would be, since a heavy tail has many centers with few rows.
    let ends = Vec::from_iter(anchors.shares.iter().scan(0.0, |sum, &share| {
        *sum += f64::from(share);
        Some(*sum)
    }));
    let random = Random::new(0, Purpose::Pairs);
    let draw =
        |draw: usize| ends[..count - 1].partition_point(|&end| end <= random.bits(draw) as f64 / u64::MAX as f64);
    let pairs = (0..PAIRS).map(|pair| [0, 1].map(|side| draw(2 * pair + side))).filter(|[a, b]| a != b);
    let blend = RankBlend::new(pairs.map(|[a, b]| distance(between.row(a)[b], excess[a] + excess[b])));

    device.build(count, between.width(), |first, rows: &mut [f32]| {
        for (center, row) in (first..).zip(rows.chunks_exact_mut(between.width())) {
            row.fill(0.0);
            for ((out, &between), other) in row.iter_mut().zip(between.row(center)).zip(&excess) {
                *out = blend.apply(distance(between, excess[center] + other));
            }
        }
    })
}

/// Turns a distance into the sum of its share of the mean distance and a multiple of its rank.
struct RankBlend {
    /// The results for evenly spaced distances, from 0 to the cap.
    table: Vec<f32>,
    steps_per_unit: f32,
}

impl RankBlend {
    fn new(sample: impl Iterator<Item = f32>) -> Self {
        let mut sample = Vec::from_iter(sample.filter(|&distance| distance > 0.0));
        sample.sort_unstable_by(f32::total_cmp);
        let (cap, count) = (CAP * sample.get(sample.len() / 2).unwrap_or(&1.0), sample.len().max(1) as f32);
        let mean = (sample.iter().map(|distance| distance.min(cap)).sum::<f32>() / count).max(cap / RANK_STEPS as f32);
        let rank = |distance: f32| sample.partition_point(|&other| other < distance) as f32 / count;
        let blend = |distance: f32| distance / mean + RANK_WEIGHT * rank(distance);
        let table = (0..=RANK_STEPS).map(|step| blend(cap * step as f32 / RANK_STEPS as f32)).collect();
        Self { table, steps_per_unit: RANK_STEPS as f32 / cap }
    }

    fn apply(&self, distance: f32) -> f32 {
        self.table[((distance * self.steps_per_unit + 0.5) as usize).min(RANK_STEPS)]
    }
}
