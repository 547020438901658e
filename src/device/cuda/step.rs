//! One step of the descent.

use bytemuck::{Pod, Zeroable};

use super::{Cuda, launch::Launch, points::PointArguments};
use crate::{
    device::{Bounds, Points, Step},
    error::Result,
};

const THREADS: usize = 1024;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    points: PointArguments,
    boxes: u64,
    step: Step,
}

pub fn step(cuda: &Cuda, step: &Step, points: &mut Points<Cuda>) -> Result<Bounds> {
    let blocks = points.count().div_ceil(THREADS).min(2 * cuda.multiprocessors);
    // The blocks write their boxes straight into pinned memory.
    let mut staging = cuda.staging();
    let buffer = &mut staging.buffers(0)?[0];
    let arguments = Arguments {
        points: points.arguments(),
        boxes: buffer.wait::<Bounds>(blocks)?.as_mut_ptr() as u64,
        step: *step,
    };
    cuda.launch(points.kernel("step"), Launch::blocks(blocks, THREADS), &[&arguments])?;
    buffer.lend()?;
    Ok(buffer.wait(blocks)?.iter().copied().fold(Bounds::EMPTY, Bounds::union))
}
