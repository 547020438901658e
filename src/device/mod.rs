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
mod links;
mod memory;
mod scalar_codes;
mod search;

pub(crate) use self::backend::on_device;
pub use self::{
    affinities::{Affinities, Calibration, Csr},
    backend::{Backend, Device, shorten_gpu_start, survey},
    forces::*,
    groups::Groups,
    host::{free_host_memory, free_in_background, in_background, process_room, zeroed},
    links::{LINK_BYTES, LINKS, link_back, link_forward},
    memory::{DeviceMatrix, DeviceMemory},
    scalar_codes::{CodeScale, scalar_code_words},
    search::*,
};
