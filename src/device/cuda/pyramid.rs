//! Convolves the grid with a sum of Gaussians, on a pyramid of coarser grids.

use bytemuck::{Pod, Zeroable};

use super::{Cuda, launch::Launch};
use crate::{
    device::{Blur, Device, Grid, Points, Table},
    error::Result,
};

const MOST_SLOTS: usize = 28;
const THREADS: usize = 512;
/// One block takes levels of up to this many nodes faster than a launch of their own would.
const SMALL_LEVEL: u32 = 1024;

pub struct Pyramid {
    /// The finest level's fixed-point charges. They are zero between iterations.
    pub charges: Table<Cuda, u64>,
    /// The blurs go from one to the other and back.
    buffers: [Table<Cuda>; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    start: u32,
    nodes: [u32; 3],
    blur: Blur,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    from: u64,
    to: u64,
    first: u32,
    last: u32,
    slots: [Slot; MOST_SLOTS],
}

/// Where each blur's nodes are in a buffer.
fn slots(grid: &Grid) -> [Slot; MOST_SLOTS] {
    let mut slots = [Slot::zeroed(); MOST_SLOTS];
    for (index, &blur) in grid.blurs.iter().enumerate() {
        let nodes = grid.levels[index.saturating_sub(1)].map(|nodes| nodes as u32);
        slots[index] = Slot { nodes, blur, ..slots[index] };
        slots[index + 1].start = slots[index].start + nodes.iter().product::<u32>();
    }
    slots
}

impl Pyramid {
    /// The `kept` pyramid, replaced by a larger one if the grid has outgrown it.
    pub(super) fn fitting<'a>(cuda: &Cuda, grid: &Grid, kept: &'a mut Option<Self>) -> Result<&'a Self> {
        let slots = slots(grid);
        let (finest, all) = (slots[1].start as usize, slots[grid.blurs.len()].start as usize);
        if let Some(pyramid) = kept.take().filter(|kept| kept.charges.rows >= finest && kept.buffers[0].rows >= all) {
            return Ok(kept.insert(pyramid));
        }
        // A map grows for most of its iterations.
        let ample = cuda.memory.room() > 8 * 8 * (finest + all);
        let grown = |nodes: usize| if ample { (2 * nodes).max(1 << 20) } else { nodes };
        let buffers = [cuda.table(grown(all), 1)?, cuda.table(grown(all), 1)?];
        Ok(kept.insert(Self { charges: cuda.filled(grown(finest), 1, 0)?, buffers }))
    }

    /// Turns the charges into the finest level's potentials, and returns their address.
    pub(super) fn convolve(&self, cuda: &Cuda, grid: &Grid, points: &Points<Cuda>) -> Result<u64> {
        let (slots, top) = (slots(grid), grid.levels.len());
        let nodes = |slot: usize| slots[slot + 1].start - slots[slot].start;
        let [mut from, mut to] = self.buffers.each_ref();
        let finest = slots[1].start as usize;
        cuda.launch(
            "settle_charges",
            Launch::threads(finest),
            &[&self.charges.address(), &nodes(1), &from.at(finest)],
        )?;

        let small = (1..=top).find(|&slot| nodes(slot) <= SMALL_LEVEL).unwrap_or(top + 1);
        let resample = |name: &str, buffer: &Table<Cuda>, first: usize, last: usize| {
            let blocks =
                if first < small { (nodes(first) as usize).div_ceil(THREADS) } else { usize::from(first <= last) };
            let arguments = Arguments { from: 0, to: buffer.address(), first: first as u32, last: last as u32, slots };
            cuda.launch(points.kernel(name), Launch::blocks(blocks, THREADS), &[&arguments])
        };
        (2..small).try_for_each(|slot| resample("coarsen", from, slot, slot))?;
        resample("coarsen", from, small.max(2), top)?;
        for axis in 0..points.dimensions as u32 {
            let arguments = Arguments { from: from.address(), to: to.address(), first: axis, last: top as u32, slots };
            cuda.launch("blur", Launch::threads(slots[top + 1].start as usize), &[&arguments])?;
            std::mem::swap(&mut from, &mut to);
        }
        resample("refine_levels", from, small, top - 1)?;
        (1..small.min(top)).rev().try_for_each(|slot| resample("refine_levels", from, slot, slot))?;
        Ok(from.at(finest))
    }
}
