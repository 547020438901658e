//! The repulsion as the slope of a field: spread, convolve, read back.

use super::pyramid::DevicePyramid;
use crate::{
    device::{
        Grid, Points,
        cuda::{
            Cuda,
            arguments::{FieldArguments, READ_BACK, SPREAD},
            kernel::{ConstPointer, Launch},
        },
    },
    error::Result,
};

const SPREAD_THREADS: usize = 1024;

pub fn repel(cuda: &Cuda, grid: &Grid, points: &mut Points<Cuda>, kept: &mut Option<DevicePyramid>) -> Result<()> {
    let pyramid = DevicePyramid::fitting(cuda, grid, kept)?;
    let mut arguments = FieldArguments {
        points: points.arguments(),
        charges: pyramid.charges.output(),
        potentials: ConstPointer::default(),
        origin: grid.origin,
        inverse_cell: grid.cell.recip(),
        nodes: grid.levels[0].map(|nodes| nodes as i32),
        own_term: grid.own_term,
    };
    cuda.launch(
        points.kernel(&SPREAD),
        Launch::blocks(points.count().div_ceil(SPREAD_THREADS), SPREAD_THREADS),
        arguments,
    )?;
    arguments.potentials = pyramid.convolve(cuda, grid, points)?;
    cuda.launch(points.kernel(&READ_BACK), Launch::threads(points.count()), arguments)
}
