//! The GPU's memory, counted against a budget.

use std::sync::{Arc, Mutex, MutexGuard};

use super::{
    api::{STREAM, Status},
    driver::CudaContext,
};
use crate::{
    Error,
    error::{MemoryKind, Result, failed},
};

/// The most that the driver's own context is taken to hold. What else is in use belongs to other processes.
const MOST_CONTEXT: usize = 640 << 20;
/// This much is kept back for the driver's rounding to pages, for the kernels' code and for `Ledger::idle`.
const SLACK: usize = 48 << 20;
/// Freeing waits for the GPU, so it is put off until an allocation finds no idle one of its size.
/// Even then this many are kept, if they are small.
const KEPT: usize = 16;
const SMALL: usize = 1 << 20;

pub struct Allocator {
    context: Arc<CudaContext>,
    context_bytes: usize,
    pub(super) budget: usize,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    used: usize,
    peak: usize,
    /// These are the addresses and sizes of buffers that could be freed, oldest first.
    idle: Vec<(u64, usize)>,
}

pub struct Allocation {
    pub(super) address: u64,
    bytes: usize,
    allocator: Arc<Allocator>,
}

impl Allocator {
    /// `limit` covers the whole process, the driver's context included.
    pub fn new(context: &Arc<CudaContext>, limit: Option<usize>) -> Result<Self> {
        let (free, total) = context.memory()?;
        let context_bytes = (total - free).min(MOST_CONTEXT);
        let budget = limit.map_or(free, |limit| free.min(limit.saturating_sub(context_bytes))).saturating_sub(SLACK);
        Ok(Self { context: context.clone(), context_bytes, budget, ledger: Mutex::default() })
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("nothing panics with the ledger open")
    }

    pub fn room(&self) -> usize {
        self.budget.saturating_sub(self.ledger().used)
    }

    pub fn peak(&self) -> usize {
        self.context_bytes + self.ledger().peak
    }

    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Allocation> {
        let (bytes, room) = (bytes.max(1), self.room());
        if bytes > room {
            let (task, remedy) = ("the next buffer".into(), "map fewer rows");
            return Err(Error::Memory { task, kind: MemoryKind::Gpu, need: bytes, free: room, remedy });
        }
        let mut ledger = self.ledger();
        let address = if let Some(index) = ledger.idle.iter().position(|&(_, size)| size == bytes) {
            ledger.idle.remove(index).0
        } else {
            ledger.idle.extract_if(.., |(_, size)| *size > SMALL).for_each(|(address, _)| self.free(address));
            let surplus = ledger.idle.len().saturating_sub(KEPT);
            ledger.idle.drain(..surplus).for_each(|(address, _)| self.free(address));
            let mut address = 0;
            // SAFETY: the memory is only ever reached by kernels and copies, for which any bytes are valid.
            match unsafe { (self.context.api.cuMemAlloc_v2)(&mut address, bytes) } {
                Status::OUT_OF_MEMORY => {
                    return Err(failed!("another process has taken the GPU's memory: free some, or use the CPU"));
                }
                status => status.result().map(|()| address)?,
            }
        };
        ledger.used += bytes;
        ledger.peak = ledger.peak.max(ledger.used);
        Ok(Allocation { address, bytes, allocator: self.clone() })
    }

    /// A failure here repeats in the next call that can report it.
    fn free(&self, address: u64) {
        // SAFETY: the address came from the driver, has no owner left, and the work that used it is waited for.
        let _ = self.context.synchronize().map(|()| unsafe { (self.context.api.cuMemFree_v2)(address) });
    }
}

impl Allocation {
    pub(super) fn fill(&mut self, byte: u8) -> Result<()> {
        // SAFETY: the range is this allocation.
        Ok(unsafe { (self.allocator.context.api.cuMemsetD8Async)(self.address, byte, self.bytes, STREAM) }.result()?)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let mut ledger = self.allocator.ledger();
        ledger.used -= self.bytes;
        ledger.idle.push((self.address, self.bytes));
    }
}

impl Drop for Allocator {
    fn drop(&mut self) {
        self.ledger().idle.iter().for_each(|&(address, _)| self.free(address));
    }
}
