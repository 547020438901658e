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
        let (solved, center_weights) = solve_jointly(graph, averaged)?;
        let copy = |first: usize, rows: &mut [f32]| {
            (first..).zip(rows.chunks_mut(k)).for_each(|(row, out)| out.copy_from_slice(&solved.row(row)[..k]));
        };
        (device.build(solved.rows(), k, copy)?, center_weights)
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

/// From one distribution over both: the neighbours' probabilities, which begin each row, and half the centers'.
fn solve_jointly(graph: &Graph, solve: impl Fn(&Matrix<f32>) -> Result<Vec<f32>>) -> Result<(Matrix<f32>, Vec<f32>)> {
    let (rows, k, ties) = (graph.distances.rows(), graph.distances.width(), graph.center_distances.width());
    // Where each of a row's centers stands once they are merged into its neighbours, nearest first.
    let places = |row: usize| {
        let nearer = move |&distance: &f32| graph.distances.row(row).partition_point(|&other| other < distance);
        graph.center_distances.row(row).iter().map(nearer).zip(0..).map(|(neighbors, centers)| neighbors + centers)
    };
    let mut merged: Vec<f32> = zeroed(rows * (k + ties));
    merged.par_chunks_mut(k + ties).enumerate().for_each(|(row, merged)| {
        merged[..k].copy_from_slice(graph.distances.row(row));
        for (place, &distance) in places(row).zip(graph.center_distances.row(row)) {
            merged.copy_within(place..k + ties - 1, place + 1);
            merged[place] = distance;
        }
    });
    let mut solved = solve(&Matrix::new(merged, k + ties))?;

    let mut center_weights = zeroed(rows * ties);
    solved.par_chunks_mut(k + ties).zip(center_weights.par_chunks_mut(ties)).enumerate().for_each(
        |(row, (solved, weights))| {
            for ((taken, place), weight) in places(row).enumerate().zip(weights) {
                *weight = 0.5 * solved[place - taken];
                solved.copy_within(place - taken + 1.., place - taken);
            }
        },
    );
    Ok((Matrix::new(solved, k + ties), center_weights))
}
