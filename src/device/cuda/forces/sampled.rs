//! The repulsion from a sample for each point, which is read in one piece from a reordered copy of the positions.

use crate::{
    device::{
        DeviceMatrix, NegativeSample, Points,
        cuda::{
            Cuda,
            arguments::{FILL_POOL, SAMPLED, SampledArguments},
            kernel::{Launch, THREADS},
        },
    },
    error::Result,
};

/// How many threads share a point.
const LANES: usize = 8;
/// The points of one block.
const POINTS: usize = THREADS / LANES;
/// A pair takes about as long as so many multiply-adds on tensor cores.
const PAIR_WORK: f64 = 64.0;

pub fn repel(
    cuda: &Cuda,
    sample: NegativeSample,
    points: &mut Points<Cuda>,
    kept: &mut Option<DeviceMatrix<Cuda>>,
) -> Result<()> {
    let rows = points.count() + sample.size as usize;
    let pool = kept.take().filter(|pool| pool.rows == rows);
    let pool = kept.insert(pool.map_or_else(|| cuda.matrix(rows, points.positions.width), Ok)?);
    let arguments = SampledArguments {
        points: points.arguments(),
        pool: pool.output(),
        sample,
        weight: sample.weight(),
        pool_rows: rows as u32,
        first_point: 0,
    };
    cuda.launch(points.kernel(&FILL_POOL), Launch::threads(rows), arguments)?;
    for blocks in cuda.slices(points.count().div_ceil(POINTS), POINTS as f64 * f64::from(sample.size) * PAIR_WORK) {
        let arguments = SampledArguments { first_point: (blocks.start * POINTS) as u64, ..arguments };
        cuda.launch(points.kernel(&SAMPLED), Launch::blocks(blocks.len(), THREADS), arguments)?;
    }
    Ok(())
}
