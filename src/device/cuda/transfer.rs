//! Copies between host and GPU through small pinned buffers.
//!
//! Each thread takes a buffer and moves runs of rows through it on its own, so the bus stays busy with no thread
//! waiting for another, and a run is still in the cache when it is sent.

use std::{
    ops::Range,
    sync::{Arc, Mutex, MutexGuard},
};

use rayon::prelude::*;

use super::{
    Cuda,
    api::{Handle, STREAM},
    driver::Context,
    launch::Launch,
};
use crate::{
    device::{Element, Table, host},
    error::Result,
};

/// The usual size of a buffer. For a wider row they are made again. Pinning costs about 0.4 ms a megabyte.
const BUFFER_BYTES: usize = 2 << 20;
const MOST_BUFFERS: usize = 16;
/// Less is not worth waking a thread for.
const LEAST_RUN_BYTES: usize = 128 << 10;

/// `CU_EVENT_DISABLE_TIMING`.
const UNTIMED: u32 = 2;

pub struct Staging {
    context: Arc<Context>,
    /// One piece of pinned memory, with `buffer_bytes` for each of the events.
    bytes: *mut u8,
    buffer_bytes: usize,
    /// For each buffer, an event that follows the GPU's last use of it.
    uses: Vec<Event>,
}

struct Event(Handle);

// SAFETY: the memory belongs to this value alone, and the driver lets any thread use an event.
unsafe impl Send for Staging {}
// SAFETY: as above.
unsafe impl Sync for Event {}

pub struct Pinned<'a> {
    context: &'a Context,
    bytes: &'a mut [u8],
    used: &'a Event,
}

impl Staging {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        Self::with_buffers_of(context, BUFFER_BYTES)
    }

    fn with_buffers_of(context: &Arc<Context>, buffer_bytes: usize) -> Result<Self> {
        let (count, mut bytes) = (rayon::current_num_threads().min(MOST_BUFFERS), std::ptr::null_mut());
        // SAFETY: the pointer is to a live value. No flag means ordinary, cached memory.
        unsafe { (context.api.cuMemHostAlloc)(&mut bytes, count * buffer_bytes, 0) }.result()?;
        let mut staging = Self { context: context.clone(), bytes: bytes.cast(), buffer_bytes, uses: vec![] };
        for _ in 0..count {
            let mut event = std::ptr::null_mut();
            // SAFETY: the pointer is to a live value.
            unsafe { (context.api.cuEventCreate)(&mut event, UNTIMED) }.result()?;
            staging.uses.push(Event(event));
        }
        Ok(staging)
    }

    /// Buffers of at least `bytes` each.
    pub fn buffers(&mut self, bytes: usize) -> Result<Vec<Pinned<'_>>> {
        if bytes > self.buffer_bytes {
            *self = Self::with_buffers_of(&self.context, bytes.next_multiple_of(4096))?;
        }
        // SAFETY: the driver maps fresh pages, so the bytes are initialised, and `self` is borrowed for as long.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.bytes, self.uses.len() * self.buffer_bytes) };
        let buffers = bytes.chunks_mut(self.buffer_bytes).zip(&self.uses);
        Ok(buffers.map(|(bytes, used)| Pinned { context: &self.context, bytes, used }).collect())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = self.context.synchronize();
        // SAFETY: the events and the memory are live, and the work that used them has ended.
        unsafe {
            self.uses.iter().for_each(|event| _ = (self.context.api.cuEventDestroy_v2)(event.0));
            let _ = (self.context.api.cuMemFreeHost)(self.bytes.cast());
        }
    }
}

impl Pinned<'_> {
    /// Room for `len` values, once the GPU is done with the buffer. It has the same address on the GPU.
    pub fn wait<T: Element>(&mut self, len: usize) -> Result<&mut [T]> {
        self.context.enter()?;
        // SAFETY: the event is live.
        unsafe { (self.context.api.cuEventSynchronize)(self.used.0) }.result()?;
        Ok(bytemuck::cast_slice_mut(&mut self.bytes[..len * size_of::<T>()]))
    }

    /// Marks the work queued so far as using the buffer.
    pub fn lend(&self) -> Result<()> {
        // SAFETY: the event is live, and of the stream's context.
        Ok(unsafe { (self.context.api.cuEventRecord)(self.used.0, STREAM) }.result()?)
    }
}

impl Cuda {
    pub(super) fn staging(&self) -> MutexGuard<'_, Staging> {
        self.staging.lock().expect("no transfer panics")
    }

    /// Shares `runs` out among the buffers, each with a thread. A buffer holds at least a row of `row_bytes`.
    fn transfer<Run: Send>(
        &self,
        runs: Vec<Run>,
        row_bytes: usize,
        work: impl Fn(Run, &mut Pinned) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut staging = self.staging();
        let mut buffers = staging.buffers(row_bytes)?;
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
    let row_bytes = width * size_of::<T>();
    cuda.transfer(runs(rows, row_bytes).collect(), row_bytes, |run, buffer| {
        let values = buffer.wait::<T>(run.len() * width)?;
        fill(run.start, values);
        // SAFETY: the rows lie within the table, and the buffer is not touched again until `used` has passed.
        unsafe {
            (cuda.context.api.cuMemcpyHtoDAsync_v2)(
                table.at(run.start),
                values.as_ptr().cast(),
                size_of_val(values),
                STREAM,
            )
        }
        .result()?;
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
    cuda.transfer(runs.collect(), columns * size_of::<T>(), |(part, run), buffer| {
        let (values, from) = (buffer.wait::<T>(run.len() * columns)?, table.at(run.start));
        if columns == table.width {
            // SAFETY: the rows lie within the table, and the buffer is not read until `used` has passed.
            unsafe {
                (cuda.context.api.cuMemcpyDtoHAsync_v2)(values.as_mut_ptr().cast(), from, size_of_val(values), STREAM)
            }
            .result()?;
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
