//! Copies between host and GPU through two pinned buffers: all cores work on one while the other is on the bus.

use std::sync::{Arc, MutexGuard};

use cudarc::driver::{CudaContext, CudaEvent, PinnedHostSlice, result};

use super::{
    Cuda,
    launch::{Launch, STREAM},
};
use crate::{
    device::{Element, Table, host},
    error::Result,
};

/// Pinning costs about 0.4 ms a megabyte, and a smaller buffer wakes the threads too often.
const BUFFER_BYTES: usize = 16 << 20;

pub struct Staging {
    buffers: [Pinned; 2],
    /// The buffer that has been idle longer.
    turn: usize,
}

pub struct Pinned {
    bytes: PinnedHostSlice<u8>,
    /// Follows the GPU's last use of `bytes`.
    used: CudaEvent,
}

impl Staging {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let pinned = || -> Result<Pinned> {
            // SAFETY: the driver maps fresh pages, so the bytes are initialised. No flag means ordinary, cached memory.
            Ok(Pinned {
                bytes: unsafe { context.alloc_pinned_with_flags(BUFFER_BYTES, 0) }?,
                used: context.new_event(None)?,
            })
        };
        Ok(Self { buffers: [pinned()?, pinned()?], turn: 0 })
    }

    pub fn next(&mut self) -> &mut Pinned {
        self.turn = 1 - self.turn;
        &mut self.buffers[self.turn]
    }
}

impl Pinned {
    /// Room for `len` values, once the GPU is done with the buffer.
    pub fn wait<T: Element>(&mut self, len: usize) -> Result<&mut [T]> {
        self.used.synchronize()?;
        Ok(bytemuck::cast_slice_mut(&mut self.bytes.as_mut_slice()?[..len * size_of::<T>()]))
    }

    /// Marks the work queued so far as using the buffer.
    pub fn lend(&self) -> Result<()> {
        // SAFETY: the event is live, and of the stream's context.
        Ok(unsafe { result::event::record(self.used.cu_event(), STREAM) }?)
    }
}

impl Cuda {
    pub(super) fn staging(&self) -> MutexGuard<'_, Staging> {
        self.staging.lock().expect("no transfer panics")
    }
}

pub fn build<T: Element>(
    cuda: &Cuda,
    rows: usize,
    width: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Result<Table<Cuda, T>> {
    let (table, run) = (cuda.table(rows, width)?, BUFFER_BYTES / (width * size_of::<T>()));
    let mut staging = cuda.staging();
    for first in (0..rows).step_by(run) {
        let buffer = staging.next();
        let values = buffer.wait::<T>(run.min(rows - first) * width)?;
        host::fill_rows(values, width, |row, values| fill(first + row, values));
        // SAFETY: the rows lie within the table, and the buffer is not touched again until `used` has passed.
        unsafe { result::memcpy_htod_async(table.at(first), values, STREAM) }?;
        buffer.lend()?;
    }
    Ok(table)
}

pub fn read<T: Element>(
    cuda: &Cuda,
    table: &Table<Cuda, T>,
    columns: usize,
    mut take: impl FnMut(&[T], usize),
) -> Result<()> {
    let (run, words) = (BUFFER_BYTES / (columns * size_of::<T>()), size_of::<T>() / 4);
    let len = |first: usize| run.min(table.rows - first) * columns;
    let request = |first: usize, buffer: &mut Pinned| {
        let values = buffer.wait::<T>(len(first))?;
        if columns == table.width {
            // SAFETY: the rows lie within the table, and the buffer is not read until `used` has passed.
            unsafe { result::memcpy_dtoh_async(values, table.at(first), STREAM) }?;
        } else {
            // Pinned memory has the same address on the GPU.
            let (count, out) = ((values.len() * words) as u64, values.as_mut_ptr() as u64);
            let (stride, columns) = ((table.width * words) as u32, (columns * words) as u32);
            cuda.launch(
                "take_columns",
                Launch::threads(count as usize),
                &[&table.at(first), &stride, &columns, &count, &out],
            )?;
        }
        buffer.lend()
    };

    let mut staging = cuda.staging();
    let [mut current, mut next] = staging.buffers.each_mut();
    if table.rows > 0 {
        request(0, current)?;
    }
    for first in (0..table.rows).step_by(run) {
        if first + run < table.rows {
            request(first + run, next)?;
        }
        take(current.wait(len(first))?, columns);
        std::mem::swap(&mut current, &mut next);
    }
    Ok(())
}
