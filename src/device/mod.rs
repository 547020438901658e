//! The inner loops, once for the CPU and once for CUDA, behind four traits: [`DeviceMemory`], [`NeighborSearch`],
//! [`Affinities`] and [`Forces`]. The folders `cpu`, `cuda` and `kernels` are divided in the same way.
//!
//! Every operation gives the same bytes for the same arguments on the same kind of device, whatever
//! the number of threads and however the caller cuts the work into batches.

mod affinities;
mod backend;
mod cpu;
mod cuda;
mod forces;
mod groups;
mod host;
mod memory;
mod search;

pub(crate) use self::backend::on_device;
pub use self::{
    affinities::{Affinities, Calibration, Csr},
    backend::{Backend, Device, shorten_gpu_start, survey},
    forces::*,
    groups::{Groups, shared},
    host::{free_host_memory, process_room, zeroed},
    memory::{DeviceMatrix, DeviceMemory},
    search::*,
};
