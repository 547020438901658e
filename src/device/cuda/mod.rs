//! The operations on an NVIDIA GPU, through the driver alone. Each file launches its twin in `kernels/`.
//!
//! All work goes to one stream, so it runs in the order it was given, and only reading a result waits.

mod affinities;
mod allocator;
mod api;
mod arguments;
mod driver;
mod forces;
mod gpu;
#[cfg(test)]
mod header;
mod kernel;
mod memory;
mod module;
mod search;
mod staging;

pub use self::{
    driver::{Gpu, driver, gpu_count},
    gpu::{Cuda, gpus},
};
