//! The repulsion from chosen points only: a fresh random sample, or a point's neighbours.

use bytemuck::{Pod, Zeroable};

use super::{Cuda, launch::Launch, points::PointArguments};
use crate::{
    device::{Edges, Points},
    error::Result,
};

/// How many threads share a point.
const LANES: usize = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    points: PointArguments,
    offsets: u64,
    packets: u64,
    negatives: u32,
    weight: f32,
}

/// From the `neighbors` if there are any, else from so many `negatives`.
pub fn repel(
    cuda: &Cuda,
    neighbors: Option<&Edges<Cuda>>,
    negatives: u32,
    weight: f32,
    points: &mut Points<Cuda>,
) -> Result<()> {
    let (offsets, packets) = neighbors.map_or((0, 0), |edges| (edges.offsets.address(), edges.packets.address()));
    let arguments = Arguments { points: points.arguments(), offsets, packets, negatives, weight };
    cuda.launch(points.kernel("sampled"), Launch::threads(LANES * points.count()), &[&arguments])
}
