//! The repulsion as the slope of a field: spread, convolve, read back.

use bytemuck::{Pod, Zeroable};

use super::{Cuda, launch::Launch, points::PointArguments, pyramid::Pyramid};
use crate::{
    device::{Grid, Points},
    error::Result,
};

const SPREAD_THREADS: usize = 1024;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    points: PointArguments,
    charges: u64,
    potentials: u64,
    origin: [f32; 3],
    inverse_cell: f32,
    nodes: [u32; 3],
    own_term: f32,
}

pub fn repel(cuda: &Cuda, grid: &Grid, points: &mut Points<Cuda>, kept: &mut Option<Pyramid>) -> Result<()> {
    let pyramid = Pyramid::fitting(cuda, grid, kept)?;
    let mut arguments = Arguments {
        points: points.arguments(),
        charges: pyramid.charges.address(),
        potentials: 0,
        origin: grid.origin,
        inverse_cell: grid.cell.recip(),
        nodes: grid.levels[0].map(|nodes| nodes as u32),
        own_term: grid.own_term,
    };
    cuda.launch(
        points.kernel("spread"),
        Launch::blocks(points.count().div_ceil(SPREAD_THREADS), SPREAD_THREADS),
        &[&arguments],
    )?;
    arguments.potentials = pyramid.convolve(cuda, grid, points)?;
    cuda.launch(points.kernel("read_back"), Launch::threads(points.count()), &[&arguments])
}
