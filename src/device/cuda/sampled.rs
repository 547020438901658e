//! The repulsion from a sample for each point, which is read in one piece from a reordered copy of the positions.

use bytemuck::{Pod, Zeroable};

use super::{
    Cuda,
    launch::{Launch, THREADS},
    points::PointArguments,
};
use crate::{
    device::{Points, Sample, Table},
    error::Result,
};

/// How many threads share a point.
const LANES: usize = 8;
/// The points of one block.
const POINTS: usize = THREADS / LANES;
/// A pair takes about as long as so many multiply-adds on tensor cores.
const PAIR_WORK: f64 = 64.0;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    points: PointArguments,
    pool: u64,
    sample: Sample,
    weight: f32,
    pool_rows: u32,
    first_point: u64,
}

pub fn repel(cuda: &Cuda, sample: Sample, points: &mut Points<Cuda>, kept: &mut Option<Table<Cuda>>) -> Result<()> {
    let rows = points.count() + sample.size as usize;
    let pool = kept.take().filter(|pool| pool.rows == rows);
    let pool = kept.insert(pool.map_or_else(|| cuda.table(rows, points.positions.width), Ok)?);
    let arguments = Arguments {
        points: points.arguments(),
        pool: pool.address(),
        sample,
        weight: sample.weight(),
        pool_rows: rows as u32,
        first_point: 0,
    };
    cuda.launch(points.kernel("fill_pool"), Launch::threads(rows), &[&arguments])?;
    for blocks in cuda.slices(points.count().div_ceil(POINTS), POINTS as f64 * f64::from(sample.size) * PAIR_WORK) {
        let arguments = Arguments { first_point: (blocks.start * POINTS) as u64, ..arguments };
        cuda.launch(points.kernel("sampled"), Launch::blocks(blocks.len(), THREADS), &[&arguments])?;
    }
    Ok(())
}
