//! Copies between host and GPU through small pinned buffers.
//!
//! Each thread takes a buffer and moves runs of rows through it on its own, so the bus stays busy with no thread
//! waiting for another, and a run is still in the cache when it is sent.

use std::{
    ops::Range,
    sync::{Arc, Mutex, MutexGuard},
};

use cudarc::driver::{CudaContext, CudaEvent, PinnedHostSlice, result};
use rayon::prelude::*;

use super::{
    Cuda,
    launch::{Launch, STREAM},
};
use crate::{
    device::{Element, Table, host},
    error::Result,
};

/// A buffer holds the widest row that an input may have. Pinning costs about 0.4 ms a megabyte.
const BUFFER_BYTES: usize = 2 << 20;
const MOST_BUFFERS: usize = 16;
/// Less is not worth waking a thread for.
const LEAST_RUN_BYTES: usize = 128 << 10;

pub struct Staging {
    bytes: PinnedHostSlice<u8>,
    /// For each buffer, an event that follows the GPU's last use of it.
    uses: Vec<CudaEvent>,
}

pub struct Pinned<'a> {
    bytes: &'a mut [u8],
    used: &'a CudaEvent,
}

impl Staging {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let count = rayon::current_num_threads().min(MOST_BUFFERS);
        let uses = (0..count).map(|_| context.new_event(None)).collect::<Result<_, _>>()?;
        // SAFETY: the driver maps fresh pages, so the bytes are initialised. No flag means ordinary, cached memory.
        Ok(Self { bytes: unsafe { context.alloc_pinned_with_flags(count * BUFFER_BYTES, 0) }?, uses })
    }

    pub fn buffers(&mut self) -> Result<Vec<Pinned<'_>>> {
        let buffers = self.bytes.as_mut_slice()?.chunks_mut(BUFFER_BYTES).zip(&self.uses);
        Ok(buffers.map(|(bytes, used)| Pinned { bytes, used }).collect())
    }
}

impl Pinned<'_> {
    /// Room for `len` values, once the GPU is done with the buffer. It has the same address on the GPU.
    pub fn wait<T: Element>(&mut self, len: usize) -> Result<&mut [T]> {
        self.used.synchronize()?;
        Ok(bytemuck::cast_slice_mut(&mut self.bytes[..len * size_of::<T>()]))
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

    /// Shares `runs` out among the buffers, each with a thread.
    fn transfer<Run: Send>(&self, runs: Vec<Run>, work: impl Fn(Run, &mut Pinned) -> Result<()> + Sync) -> Result<()> {
        let mut staging = self.staging();
        let mut buffers = staging.buffers()?;
        buffers.truncate(runs.len());
        let runs = Mutex::new(runs.into_iter());
        let next = || runs.lock().expect("taking a run cannot panic").next();
        buffers
            .into_par_iter()
            .try_for_each(|mut buffer| std::iter::from_fn(next).try_for_each(|run| work(run, &mut buffer)))
    }
}

fn runs(rows: usize, row_bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let bytes = (rows * row_bytes / MOST_BUFFERS).clamp(LEAST_RUN_BYTES, BUFFER_BYTES);
    host::runs(rows, (bytes / row_bytes).max(1))
}

pub fn build<T: Element>(
    cuda: &Cuda,
    rows: usize,
    width: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Result<Table<Cuda, T>> {
    let table = cuda.table(rows, width)?;
    cuda.transfer(runs(rows, width * size_of::<T>()).collect(), |run, buffer| {
        let values = buffer.wait::<T>(run.len() * width)?;
        fill(run.start, values);
        // SAFETY: the rows lie within the table, and the buffer is not touched again until `used` has passed.
        unsafe { result::memcpy_htod_async(table.at(run.start), values, STREAM) }?;
        buffer.lend()
    })?;
    Ok(table)
}

pub fn read<T: Element, Part: Send>(
    cuda: &Cuda,
    table: &Table<Cuda, T>,
    columns: usize,
    mut split: impl FnMut(usize) -> Part,
    take: impl Fn(&[T], usize, Part) + Sync,
) -> Result<()> {
    // Waiting spins, so one thread does it for all.
    cuda.context.synchronize()?;
    let runs = runs(table.rows, columns * size_of::<T>()).map(|run| (split(run.len()), run));
    cuda.transfer(runs.collect(), |(part, run), buffer| {
        let (values, from) = (buffer.wait::<T>(run.len() * columns)?, table.at(run.start));
        if columns == table.width {
            // SAFETY: the rows lie within the table, and the buffer is not read until `used` has passed.
            unsafe { result::memcpy_dtoh_async(values, from, STREAM) }?;
        } else {
            let words = size_of::<T>() / 4;
            let [stride, columns, count] = [table.width, columns, values.len()].map(|len| (len * words) as u32);
            let out = values.as_mut_ptr() as u64;
            cuda.launch("take_columns", Launch::threads(count as usize), &[&from, &stride, &columns, &count, &out])?;
        }
        buffer.lend()?;
        take(buffer.wait(run.len() * columns)?, columns, part);
        Ok(())
    })
}
