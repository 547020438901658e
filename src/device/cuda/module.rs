//! The compiled kernels, loaded into a context.

use std::{
    collections::HashMap,
    ffi::{CString, c_void},
    sync::{Arc, Mutex},
};

use super::{
    api::{Handle, STREAM},
    driver::CudaContext,
    kernel::{Kernel, Launch},
};
use crate::error::Result;

/// The driver reads the image as 64-bit words.
#[repr(C, align(8))]
struct Fatbin<Bytes: ?Sized>(Bytes);

static FATBIN: &Fatbin<[u8]> = &Fatbin(*include_bytes!("../../../kernels/qvis.fatbin"));

pub struct Module {
    context: Arc<CudaContext>,
    handle: Handle,
    functions: Mutex<HashMap<&'static str, Handle>>,
}

// SAFETY: modules and functions are handles that the driver lets any thread use.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

impl Module {
    pub fn load(context: &Arc<CudaContext>) -> Result<Self> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: the image is a whole fatbin.
        unsafe { (context.api.cuModuleLoadData)(&mut handle, FATBIN.0.as_ptr().cast()) }.result()?;
        Ok(Self { context: context.clone(), handle, functions: Mutex::default() })
    }

    /// Queues a kernel. A size in `arguments` that is too large can spoil the GPU's memory, but not the host's.
    pub fn launch<A>(&self, kernel: &Kernel<A>, launch: Launch, mut arguments: A) -> Result<()> {
        let function = self.function(kernel.name)?;
        let [x, y] = launch.blocks.map(|blocks| blocks as u32);
        let mut parameters = [std::ptr::from_mut(&mut arguments).cast::<c_void>()];
        let (queue, extra) = (self.context.api.cuLaunchKernel, std::ptr::null_mut());
        // SAFETY: the kernel takes an `A`, which the driver copies before it returns. Buffers are freed only after
        // the work that is queued.
        Ok(unsafe { queue(function, x, y, 1, launch.threads as u32, 1, 1, 0, STREAM, parameters.as_mut_ptr(), extra) }
            .result()?)
    }

    fn function(&self, name: &'static str) -> Result<Handle> {
        let mut functions = self.functions.lock().expect("no lookup panics");
        if let Some(&function) = functions.get(name) {
            return Ok(function);
        }
        let (api, symbol) = (self.context.api, CString::new(name).expect("a kernel's name has no null"));
        let mut function = std::ptr::null_mut();
        // SAFETY: the module is loaded for as long as `self` lives, and the function is one of its own.
        unsafe { (api.cuModuleGetFunction)(&mut function, self.handle, symbol.as_ptr()) }.result()?;
        Ok(*functions.entry(name).or_insert(function))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is loaded, and its kernels have ended.
        let _ = self.context.synchronize().map(|()| unsafe { (self.context.api.cuModuleUnload)(self.handle) });
    }
}

#[cfg(test)]
#[test]
fn the_fatbin_is_built_from_these_sources() {
    use sha2::{Digest, Sha256};

    let sums = std::fs::read_to_string("kernels/qvis.sha256").unwrap();
    for path in glob::glob("kernels/**/*.cu*").unwrap().map(Result::unwrap).chain(["kernels/build".into()]) {
        let sum =
            String::from_iter(Sha256::digest(std::fs::read(&path).unwrap()).iter().map(|byte| format!("{byte:02x}")));
        let name = path.strip_prefix("kernels").unwrap().display();
        assert!(sums.contains(&format!("{sum}  {name}\n")), "{name} has changed: run kernels/build");
    }
}
