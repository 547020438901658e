//! Stage 3: distances become symmetric affinities.

use super::{Context, memory};
use crate::{
    artifact::{Graph, Weights},
    device::{Calibration, Device},
    error::Result,
    matrix::Matrix,
    settings::{Metric, WeightsSettings},
};

pub fn run<D: Device>(device: &D, context: &Context, graph: &Graph, settings: &WeightsSettings) -> Result<Weights> {
    memory::weights(graph.neighbors.rows(), graph.neighbors.width(), graph.centers.width()).check(device, context)?;
    // One minus the cosine is half the squared distance between unit vectors.
    let squared = graph.search.metric != Metric::Euclidean;
    let calibrate =
        |distances, perplexity| device.calibrate(Calibration { distances, squared, perplexity: perplexity as f32 });

    // Centers are solved apart: in many dimensions they are nearer than any neighbour, and would take all the weight.
    let center_weights = device.download(&calibrate(&graph.center_distances, settings.center_perplexity)?)?;
    let probabilities = calibrate(&graph.distances, settings.perplexity)?;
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
