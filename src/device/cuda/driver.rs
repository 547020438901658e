//! Finds the NVIDIA driver's GPUs, and says what is wrong when there is none to use.

use std::{
    ffi::{CStr, c_int},
    sync::Arc,
};

use serde::Serialize;

use super::api::{Api, Handle, api};
use crate::{
    device::free_host_memory,
    error::{Error, Result},
};

/// The oldest compute capability that the kernels are built for.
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

/// Values of `CUdevice_attribute`.
#[derive(Clone, Copy)]
pub enum Attribute {
    Multiprocessors = 16,
    /// Whether a display's watchdog ends a kernel that runs too long.
    HasWatchdog = 17,
    /// Whether the GPU has no memory of its own, and shares the host's.
    IsIntegrated = 18,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
}

/// A GPU's primary context, which other libraries in the process share.
pub struct CudaContext {
    pub api: &'static Api,
    device: c_int,
    handle: Handle,
}

// SAFETY: the driver lets any thread use a context.
unsafe impl Send for CudaContext {}
// SAFETY: as above.
unsafe impl Sync for CudaContext {}

/// Starts the driver, and names the CUDA version that it supports.
pub fn driver() -> Result<String> {
    let api = api()?;
    // SAFETY: the flags must be 0.
    unsafe { (api.cuInit)(0) }.result().map_err(|status| Error::NoDevice {
        reason: format!("the NVIDIA driver found no GPU to use: {status}: check CUDA_VISIBLE_DEVICES"),
    })?;
    Ok(api.version.clone())
}

/// Returns how many GPUs are visible, which is none if there is no driver.
pub fn gpu_count() -> usize {
    let mut count = 0;
    // SAFETY: the pointer is to a live integer, which a failure leaves at 0.
    let _ = driver().and(api()).map(|api| unsafe { (api.cuDeviceGetCount)(&mut count) });
    count as usize
}

impl CudaContext {
    /// Retains a GPU's context, and makes it the calling thread's.
    pub fn new(ordinal: usize) -> Result<Self> {
        let (api, mut device, mut handle) = (api()?, 0, std::ptr::null_mut());
        // SAFETY: the pointers are to live values.
        unsafe {
            (api.cuDeviceGet)(&mut device, ordinal as c_int).result()?;
            (api.cuDevicePrimaryCtxRetain)(&mut handle, device).result()?;
        }
        let context = Self { api, device, handle };
        context.enter().map(|()| context)
    }

    /// Returns the context of a GPU that can run the kernels.
    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        driver()?;
        let count = gpu_count();
        if ordinal >= count {
            let reason =
                format!("there is no GPU {ordinal}, as {count} are visible, counted from 0: choose one of those");
            return Err(Error::NoDevice { reason });
        }
        let context = Self::new(ordinal)?;
        let (major, minor) = context.capability()?;
        if (major, minor) < LEAST_CAPABILITY {
            let name = context.name()?;
            let reason =
                format!("the {name} has compute capability {major}.{minor}: use a GPU with 7.5 (Turing) or later");
            return Err(Error::NoDevice { reason });
        }
        Ok(context.into())
    }

    /// Lets the calling thread use this GPU.
    pub fn enter(&self) -> Result<()> {
        // SAFETY: the context is live.
        Ok(unsafe { (self.api.cuCtxSetCurrent)(self.handle) }.result()?)
    }

    /// Waits for all the work that has been queued.
    pub fn synchronize(&self) -> Result<()> {
        self.enter()?;
        // SAFETY: the call takes nothing.
        Ok(unsafe { (self.api.cuCtxSynchronize)() }.result()?)
    }

    pub fn attribute(&self, attribute: Attribute) -> Result<i32> {
        let mut value = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { (self.api.cuDeviceGetAttribute)(&mut value, attribute as c_int, self.device) }.result()?;
        Ok(value)
    }

    pub fn name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the driver writes at most the given number of bytes.
        unsafe { (self.api.cuDeviceGetName)(name.as_mut_ptr().cast(), name.len() as c_int, self.device) }.result()?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into())
    }

    /// Returns the memory that is free, and all of it. Where the GPU shares the host's, the driver counts the page
    /// cache as taken, though it is given up on demand.
    pub fn memory(&self) -> Result<(usize, usize)> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to live integers.
        unsafe { (self.api.cuMemGetInfo_v2)(&mut free, &mut total) }.result()?;
        Ok((if self.attribute(Attribute::IsIntegrated)? != 0 { free_host_memory().min(total) } else { free }, total))
    }

    pub fn capability(&self) -> Result<(i32, i32)> {
        Ok((self.attribute(Attribute::CapabilityMajor)?, self.attribute(Attribute::CapabilityMinor)?))
    }
}

impl Drop for CudaContext {
    fn drop(&mut self) {
        // SAFETY: this matches the retain in `new`, and all that was made in the context holds on to it until it is
        // freed.
        let _ = unsafe { (self.api.cuDevicePrimaryCtxRelease_v2)(self.device) };
    }
}
