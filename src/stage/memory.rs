//! What a stage needs of memory, which is worked out before it is used.

use super::context::Context;
use crate::{
    device::{Device, LANES, on_device, top_k_bytes},
    error::{Error, MemoryKind, Result},
    vectors::Shape,
};

/// The fewest queries that a search takes at once.
pub const LEAST_BATCH: usize = 256;

/// The least memory that a stage can work in.
#[derive(Clone, Debug)]
pub struct Need {
    pub task: &'static str,
    /// The bytes of artifacts and bookkeeping, which are on the host whatever the device.
    pub host: usize,
    /// The part of `host` that the stage can do without, if it may free the artifacts that it reads.
    pub releasable: usize,
    /// The bytes of the device's buffers.
    pub buffers: usize,
    /// The part of `buffers` that is for batches, which grow to use what is spare.
    pub batches: usize,
    /// Says which settings lower the need.
    pub remedy: &'static str,
}

impl Need {
    /// Adds `bytes` that are held on the host meanwhile, as decoded vectors are.
    pub fn beside(self, bytes: usize) -> Self {
        Self { host: self.host + bytes, ..self }
    }

    /// Returns the need of a stage that may free the artifacts that it reads.
    pub fn released(self) -> Self {
        Self { host: self.host - self.releasable, releasable: 0, ..self }
    }

    /// Returns the host memory that the stage needs on the CPU.
    pub fn total(&self) -> usize {
        self.host + self.buffers
    }

    /// Refuses a need that does not fit the context.
    pub fn check(&self, context: &Context) -> Result<()> {
        on_device!(context, |device| self.spare(device, context).map(drop))
    }

    /// Refuses a need that does not fit, and otherwise returns the bytes that batches may take.
    pub fn spare<D: Device>(&self, device: &D, context: &Context) -> Result<usize> {
        let refuse =
            |kind, need, free| Err(Error::Memory { task: self.task.into(), kind, need, free, remedy: self.remedy });
        let host = self.host + if device.shares_host_memory() { self.buffers } else { 0 };
        if host > context.memory {
            return refuse(MemoryKind::Host, host, context.memory);
        }
        match device.room(context.memory - self.host) {
            room if room < self.buffers => refuse(MemoryKind::Gpu, self.buffers, room),
            room => Ok(room - (self.buffers - self.batches)),
        }
    }
}

/// Returns what a query takes on the device while its batch is searched: its results, its probes with their grouping,
/// and a lock.
pub fn query_bytes(k: usize, nprobe: usize) -> usize {
    top_k_bytes(k) + top_k_bytes(nprobe) * 3 / 2 + 48
}

/// Returns the bytes of one padded row on the device.
pub fn vector_bytes(shape: Shape) -> usize {
    size_of::<f32>() * shape.dimension.next_multiple_of(LANES)
}

/// Returns the least that a search's batches take: a block of rows to stream, the queries, and room to probe further.
pub fn batch_bytes(shape: Shape, k: usize, nprobe: usize) -> usize {
    4 * LEAST_BATCH.min(shape.rows) * (vector_bytes(shape) + query_bytes(k, nprobe))
}
