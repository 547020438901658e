//! Stage 5: each point starts among its anchors and descends the t-SNE gradient.

mod carry;
mod descent;
mod grid;
mod order;

use carry::Anchoring;
pub(super) use descent::Descent;
#[cfg(test)]
pub(super) use grid::Planner;
pub(super) use grid::most_nodes;
pub(super) use order::Order;
use rayon::prelude::*;

use super::{
    Context, memory,
    random::{Purpose, Random},
};
use crate::{
    artifact::{Anchors, Map, Weights},
    device::{Device, position_width, zeroed},
    error::Result,
    matrix::Matrix,
    settings::LayoutSettings,
};

/// Parts points that would start in one place, which nothing else would.
const START_NOISE: f32 = 0.015;

pub fn run<D: Device>(
    device: &D,
    context: &Context,
    weights: &Weights,
    anchors: &Anchors,
    settings: &LayoutSettings,
) -> Result<Map> {
    let (rows, dimensions, width) = (weights.centers.rows(), settings.dimensions, position_width(settings.dimensions));
    let (edges, centers) = (weights.neighbors.len(), anchors.vectors.rows());
    memory::layout(rows, edges, centers, weights.centers.width(), dimensions).check(device, context)?;
    let order = Order::by_centers(&weights.centers, &anchors.positions);

    let mut start = zeroed(rows * width);
    start.par_chunks_mut(width).zip(&order.rows).for_each(|(position, &row)| {
        let row = row as usize;
        for (&center, weight) in weights.centers.row(row).iter().zip(weights.center_weights.row(row)) {
            position
                .iter_mut()
                .zip(anchors.positions.row(center as usize))
                .for_each(|(sum, anchor)| *sum += weight * anchor);
        }
        jitter(settings, row, position);
    });

    let edges = order.edges(device, &weights.offsets, &weights.neighbors, &weights.weights)?;
    let anchoring =
        (settings.anchor_carry > 0.0).then(|| Anchoring::new(device, weights, anchors, &order)).transpose()?;
    let end = Descent { device, settings, edges, anchoring }.run(start, context.monitor)?;

    let mut positions = zeroed(rows * dimensions);
    positions.par_chunks_mut(dimensions).zip(&order.ranks).for_each(|(position, &rank)| {
        position.copy_from_slice(&end[rank as usize * width..][..dimensions]);
    });
    let centers: Vec<u32> = (0..rows).into_par_iter().map(|row| weights.centers.row(row)[0]).collect();
    Ok(Map { positions: Matrix::new(positions, dimensions), centers: centers.into() })
}

/// Adds a row's noise to its starting position.
pub(super) fn jitter(settings: &LayoutSettings, row: usize, position: &mut [f32]) {
    let random = Random::new(settings.seed, Purpose::Start).fork(row);
    (0..settings.dimensions).for_each(|axis| position[axis] += START_NOISE * random.normal(axis));
}
