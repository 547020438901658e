//! Finds the NVIDIA driver and its GPUs, and says what is wrong when there is none to use.

use std::sync::Arc;

use cudarc::driver::{CudaContext, DriverError, result, sys};
use serde::Serialize;

use crate::error::{Result, invalid};

/// The oldest CUDA version and compute capability that the kernels are built for.
const LEAST_VERSION: i32 = 12_000;
const LEAST_CAPABILITY: (i32, i32) = (7, 5);

/// One GPU, as `qvis doctor` shows it.
#[derive(Debug, Default, Serialize)]
pub struct Gpu {
    pub ordinal: usize,
    pub name: String,
    pub capability: String,
    pub memory: usize,
    pub free_memory: usize,
    /// Why qvis cannot use it.
    pub problem: Option<String>,
}

pub(super) fn describe(error: DriverError) -> String {
    format!("{} ({:?})", error.error_string().unwrap_or(c"unknown error").to_string_lossy(), error.0)
}

/// Starts the driver, and names the CUDA version that it supports.
pub fn driver() -> Result<String> {
    // SAFETY: this only tries to load the driver's library, whose initialisers are sound to run.
    if !unsafe { sys::is_culib_present() } {
        return Err(invalid!(
            "no NVIDIA driver was found (libcuda): install version 525 or later, or use --device cpu"
        ));
    }
    let mut version = 0;
    // SAFETY: the library is present, and the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    let name = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
    if version < LEAST_VERSION {
        return Err(invalid!(
            "the NVIDIA driver supports only {name}: install version 525 or later, or use --device cpu"
        ));
    }
    result::init().map_err(|error| {
        invalid!(
            "the NVIDIA driver found no GPU to use: {}; check CUDA_VISIBLE_DEVICES, or use --device cpu",
            describe(error)
        )
    })?;
    Ok(name)
}

pub(super) fn context(ordinal: usize) -> Result<Arc<CudaContext>> {
    driver()?;
    let count = CudaContext::device_count()? as usize;
    if ordinal >= count {
        return Err(invalid!(
            "there is no GPU {ordinal}: {count} are visible, counted from 0; `qvis doctor` lists them"
        ));
    }
    let context = CudaContext::new(ordinal)?;
    let (major, minor) = context.compute_capability()?;
    if (major, minor) < LEAST_CAPABILITY {
        let name = context.name()?;
        return Err(invalid!(
            "the {name} has compute capability {major}.{minor}, and qvis needs 7.5 (Turing): use --device cpu"
        ));
    }
    Ok(context)
}

/// The visible GPUs, once [`driver`] has succeeded. Each is tried out by loading the kernels.
pub fn gpus() -> Vec<Gpu> {
    let examine = |gpu: &mut Gpu| -> Result<()> {
        let context = CudaContext::new(gpu.ordinal)?;
        let (major, minor) = context.compute_capability()?;
        (gpu.name, gpu.capability) = (context.name()?, format!("{major}.{minor}"));
        (gpu.free_memory, gpu.memory) = context.mem_get_info()?;
        super::Cuda::open(gpu.ordinal, None).map(drop)
    };
    let gpu = |ordinal| {
        let mut gpu = Gpu { ordinal, ..Gpu::default() };
        gpu.problem = examine(&mut gpu).err().map(|error| error.to_string());
        gpu
    };
    (0..CudaContext::device_count().unwrap_or(0) as usize).map(gpu).collect()
}

pub fn gpu_count() -> usize {
    driver().map_or(0, |_| CudaContext::device_count().unwrap_or(0) as usize)
}
