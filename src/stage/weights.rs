//! Stage 3: distances become symmetric affinities.

use rayon::prelude::*;

use super::{Context, memory};
use crate::{
    artifact::{Graph, Weights},
    device::{Calibration, Device, zeroed},
    error::Result,
    matrix::Matrix,
    settings::{Metric, WeightsSettings},
};

pub fn run<D: Device>(device: &D, context: &Context, graph: &Graph, settings: &WeightsSettings) -> Result<Weights> {
    memory::weights(graph.neighbors.rows(), graph.neighbors.width(), graph.centers.width()).check(device, context)?;
    // One minus the cosine is half the squared distance between unit vectors.
    let squared = graph.search.metric != Metric::Euclidean;
    let calibrate = |distances: &Matrix<f32>, perplexity: f64| {
        device.calibrate(Calibration { distances, squared, perplexity: perplexity as f32 })
    };
    let averaged = |distances: &Matrix<f32>| {
        let mut mean = device.download(&calibrate(distances, settings.perplexity)?)?;
        for (count, &perplexity) in (2..).zip(&settings.more_perplexities) {
            let next = device.download(&calibrate(distances, perplexity)?)?;
            mean.par_iter_mut().zip(next).for_each(|(mean, next)| *mean += (next - *mean) / count as f32);
        }
        Result::<_>::Ok(mean)
    };

    let k = graph.neighbors.width();
    let (probabilities, center_weights) = if settings.joint {
        let (probabilities, center_weights) = solve_jointly(graph, averaged)?;
        (device.upload(&probabilities, k)?, center_weights)
    } else {
        // In many dimensions centers are nearer than any neighbour, and solved together they take most of the weight.
        let center_weights = device.download(&calibrate(&graph.center_distances, settings.center_perplexity)?)?;
        match settings.more_perplexities.is_empty() {
            true => (calibrate(&graph.distances, settings.perplexity)?, center_weights),
            false => (device.upload(&averaged(&graph.distances)?, k)?, center_weights),
        }
    };
    context.monitor.advance(1, 3);
    let sparse = device.symmetrize(&graph.neighbors, &probabilities)?;
    context.monitor.advance(3, 3);
    Ok(Weights {
        offsets: sparse.offsets.into(),
        neighbors: sparse.columns.into(),
        weights: sparse.values.into(),
        centers: graph.centers.clone(),
        center_weights: Matrix::new(center_weights, graph.centers.width()),
    })
}

/// The neighbours' probabilities and half the centers', from one distribution over both.
fn solve_jointly(graph: &Graph, solve: impl Fn(&Matrix<f32>) -> Result<Vec<f32>>) -> Result<(Vec<f32>, Vec<f32>)> {
    let (rows, k, ties) = (graph.distances.rows(), graph.distances.width(), graph.center_distances.width());
    let mut merged = zeroed(rows * (k + ties));
    merged.par_chunks_mut(k + ties).enumerate().for_each(|(row, merged): (_, &mut [f32])| {
        merged[..k].copy_from_slice(graph.distances.row(row));
        merged[k..].copy_from_slice(graph.center_distances.row(row));
        merged.sort_by(f32::total_cmp);
    });
    let merged = Matrix::new(merged, k + ties);
    let solved = solve(&merged)?;

    // Equal distances have equal probabilities, so a distance is enough to find its own.
    let pick = |distances: &Matrix<f32>, factor: f32| {
        let probability = |(at, &distance): (usize, &f32)| {
            let row = at / distances.width();
            factor * solved[row * (k + ties) + merged.row(row).partition_point(|&other| other < distance)]
        };
        distances.values().par_iter().enumerate().map(probability).collect()
    };
    Ok((pick(&graph.distances, 1.0), pick(&graph.center_distances, 0.5)))
}
