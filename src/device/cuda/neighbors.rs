//! The extra repulsion between neighbours.

use bytemuck::{Pod, Zeroable};

use super::{Cuda, launch::Launch, points::PointArguments};
use crate::{
    device::{Edges, Packet, Points},
    error::Result,
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    points: PointArguments,
    offsets: u64,
    packets: u64,
    weight: f32,
    padding: f32,
}

pub fn repel(cuda: &Cuda, edges: &Edges<Cuda>, weight: f32, points: &mut Points<Cuda>) -> Result<()> {
    let (offsets, packets) = (edges.offsets.address(), edges.packets.address());
    let arguments = Arguments { points: points.arguments(), offsets, packets, weight, padding: 0.0 };
    cuda.launch(points.kernel("neighbors"), Launch::threads(Packet::EDGES * points.count()), &[&arguments])
}
