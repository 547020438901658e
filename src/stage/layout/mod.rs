//! Stage 5: each point starts among its anchors and descends the t-SNE gradient.

mod carry;
mod center_pull;
mod clusters;
mod descent;
mod grid;
mod order;
mod schedule;
mod snapshots;
mod start;

pub(super) use descent::Descent;
pub(super) use grid::{Planner, most_nodes};
pub(super) use order::Order;
#[cfg(test)]
pub(super) use schedule::phase;
pub(super) use start::jitter;

use self::clusters::Clusters;
use super::{Context, memory};
use crate::{
    artifact::{Anchors, Map, Weights},
    device::Device,
    error::Result,
    matrix::Matrix,
    settings::LayoutSettings,
};

pub fn run<D: Device>(
    device: &D,
    context: &Context,
    (weights, anchors): (&Weights, &Anchors),
    start: Option<&Matrix<f32>>,
    settings: &LayoutSettings,
) -> Result<Map> {
    let (rows, edges, centers) = (weights.centers.rows(), weights.neighbors.len(), anchors.vectors.rows());
    memory::layout(rows, edges, centers, weights.centers.width(), settings).check(device, context)?;
    let order = Order::by_centers(&weights.centers, &anchors.positions);
    let start = start::positions(weights, anchors, start, &order, settings)?;
    let edges = order.edges(device, &weights.offsets, &weights.neighbors, &weights.weights)?;
    let clusters = Clusters::new(device, weights, anchors, &order, settings)?;
    let (end, snapshots) = Descent { device, settings, edges, clusters }.run(start, context.monitor)?;

    Ok(Map {
        positions: order.by_row(&end, settings.dimensions),
        centers: weights.centers.column(0).into(),
        snapshots: snapshots.finish(&order, settings),
    })
}
