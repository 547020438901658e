//! The small pinned buffers through which all copies between host and GPU go.

use std::sync::Arc;

use super::{
    api::{Handle, STREAM},
    driver::CudaContext,
    kernel::MutPointer,
};
use crate::{device::memory::DeviceValue, error::Result};

/// The usual size of a buffer. For a wider row they are made again. Pinning costs about 0.4 ms a megabyte.
pub const BUFFER_BYTES: usize = 2 << 20;
pub const MOST_BUFFERS: usize = 16;

/// `CU_EVENT_DISABLE_TIMING`.
const UNTIMED: u32 = 2;

pub struct Staging {
    context: Arc<CudaContext>,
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
    context: &'a CudaContext,
    bytes: &'a mut [u8],
    used: &'a Event,
}

impl Staging {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        Self::with_buffers_of(context, BUFFER_BYTES)
    }

    fn with_buffers_of(context: &Arc<CudaContext>, buffer_bytes: usize) -> Result<Self> {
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

    /// Returns buffers of at least `bytes` each.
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
    /// Waits until the GPU is done with the buffer, and returns its first `len` values.
    pub fn wait<T: DeviceValue>(&mut self, len: usize) -> Result<&mut [T]> {
        self.context.enter()?;
        // SAFETY: the event is live.
        unsafe { (self.context.api.cuEventSynchronize)(self.used.0) }.result()?;
        Ok(bytemuck::cast_slice_mut(&mut self.bytes[..len * size_of::<T>()]))
    }

    /// Waits as [`Self::wait`] does, and returns where a kernel can write `len` values.
    pub fn pointer<T: DeviceValue>(&mut self, len: usize) -> Result<MutPointer<T>> {
        // SAFETY: pinned memory has the same address on the GPU.
        Ok(unsafe { MutPointer::at(self.wait::<T>(len)?.as_mut_ptr() as u64) })
    }

    /// Marks the work queued so far as using the buffer.
    pub fn lend(&self) -> Result<()> {
        // SAFETY: the event is live, and of the stream's context.
        Ok(unsafe { (self.context.api.cuEventRecord)(self.used.0, STREAM) }.result()?)
    }
}
