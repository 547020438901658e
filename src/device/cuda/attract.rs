//! The attraction along each point's edges.

use bytemuck::{Pod, Zeroable};

use super::{Cuda, launch::Launch, points::PointArguments};
use crate::{
    device::{Edges, HUB_PACKETS, Points},
    error::Result,
};

const THREADS: usize = 1024;
/// Four threads share a point.
const POINTS_AT_ONCE: usize = THREADS / 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    points: PointArguments,
    offsets: u64,
    packets: u64,
    hubs: u64,
    hub_count: u32,
    hub_packets: u32,
    block_points: u32,
    strength: f32,
}

pub fn attract(cuda: &Cuda, edges: &Edges<Cuda>, strength: f32, points: &mut Points<Cuda>) -> Result<()> {
    edges.check(&points.positions);
    // Runs as long as still leaves each multiprocessor several blocks.
    let block_points = (points.count() / (8 * cuda.multiprocessors * POINTS_AT_ONCE)).clamp(1, 8) * POINTS_AT_ONCE;
    let arguments = Arguments {
        points: points.arguments(),
        offsets: edges.offsets.address(),
        packets: edges.packets.address(),
        hubs: edges.hubs.address(),
        hub_count: edges.hubs.rows as u32,
        hub_packets: HUB_PACKETS as u32,
        block_points: block_points as u32,
        strength,
    };
    let blocks = edges.hubs.rows + points.count().div_ceil(block_points);
    cuda.launch(points.kernel("attract"), Launch::blocks(blocks, THREADS), &[&arguments])
}
