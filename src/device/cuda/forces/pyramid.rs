//! Convolves the grid with a sum of Gaussians, on a pyramid of coarser grids.

use bytemuck::Zeroable;

use crate::{
    device::{
        DeviceMatrix, Grid, Points,
        cuda::{
            Cuda,
            arguments::{
                BLUR, COARSEN, MOST_SLOTS, PyramidArguments, PyramidSlot, REFINE_LEVELS, SETTLE_CHARGES,
                SettleArguments,
            },
            kernel::{ConstPointer, Launch},
        },
        memory::DeviceMemory,
    },
    error::Result,
};

const THREADS: usize = 512;
/// One block takes levels of up to this many nodes faster than a launch of their own would.
const SMALL_LEVEL: u32 = 1024;

pub struct DevicePyramid {
    /// The finest level's fixed-point charges. They are zero between iterations.
    pub charges: DeviceMatrix<Cuda, u64>,
    /// The blurs go from one to the other and back.
    buffers: [DeviceMatrix<Cuda>; 2],
}

/// Returns where each blur's nodes are in a buffer.
fn slots(grid: &Grid) -> [PyramidSlot; MOST_SLOTS] {
    let mut slots = [PyramidSlot::zeroed(); MOST_SLOTS];
    for (index, &blur) in grid.blurs.iter().enumerate() {
        let nodes = grid.levels[index.saturating_sub(1)].map(|nodes| nodes as i32);
        slots[index] = PyramidSlot { nodes, blur, ..slots[index] };
        slots[index + 1].start = slots[index].start + nodes.iter().product::<i32>() as u32;
    }
    slots
}

impl DevicePyramid {
    /// Returns the `kept` pyramid, replaced by a larger one if the grid has outgrown it.
    pub(super) fn fitting<'a>(cuda: &Cuda, grid: &Grid, kept: &'a mut Option<Self>) -> Result<&'a Self> {
        let slots = slots(grid);
        let (finest, all) = (slots[1].start as usize, slots[grid.blurs.len()].start as usize);
        if let Some(pyramid) = kept.take().filter(|kept| kept.charges.rows >= finest && kept.buffers[0].rows >= all) {
            return Ok(kept.insert(pyramid));
        }
        // A map grows for most of its iterations.
        let ample = cuda.allocator.room() > 8 * 8 * (finest + all);
        let grown = |nodes: usize| if ample { (2 * nodes).max(1 << 20) } else { nodes };
        let buffers = [cuda.matrix(grown(all), 1)?, cuda.matrix(grown(all), 1)?];
        Ok(kept.insert(Self { charges: cuda.filled(grown(finest), 1, 0)?, buffers }))
    }

    /// Turns the charges into the finest level's potentials, and returns where they are.
    pub(super) fn convolve(&self, cuda: &Cuda, grid: &Grid, points: &Points<Cuda>) -> Result<ConstPointer<f32>> {
        let (slots, top) = (slots(grid), grid.levels.len());
        let nodes = |slot: usize| slots[slot + 1].start - slots[slot].start;
        let [mut from, mut to] = self.buffers.each_ref();
        let finest = slots[1].start as usize;
        let arguments =
            SettleArguments { charges: self.charges.output(), out: from.output_at(finest), nodes: nodes(1) };
        cuda.launch(&SETTLE_CHARGES, Launch::threads(finest), arguments)?;

        let small = (1..=top).find(|&slot| nodes(slot) <= SMALL_LEVEL).unwrap_or(top + 1);
        let resample = |kernels, buffer: &DeviceMatrix<Cuda>, first: usize, last: usize| {
            let blocks =
                if first < small { (nodes(first) as usize).div_ceil(THREADS) } else { usize::from(first <= last) };
            let arguments = PyramidArguments {
                from: buffer.input(),
                to: buffer.output(),
                first: first as u32,
                last: last as u32,
                slots,
            };
            cuda.launch(points.kernel(kernels), Launch::blocks(blocks, THREADS), arguments)
        };
        (2..small).try_for_each(|slot| resample(&COARSEN, from, slot, slot))?;
        resample(&COARSEN, from, small.max(2), top)?;
        for axis in 0..points.dimensions as u32 {
            let arguments =
                PyramidArguments { from: from.input(), to: to.output(), first: axis, last: top as u32, slots };
            cuda.launch(&BLUR, Launch::threads(slots[top + 1].start as usize), arguments)?;
            std::mem::swap(&mut from, &mut to);
        }
        resample(&REFINE_LEVELS, from, small, top - 1)?;
        (1..small.min(top)).rev().try_for_each(|slot| resample(&REFINE_LEVELS, from, slot, slot))?;
        Ok(from.input_at(finest))
    }
}
