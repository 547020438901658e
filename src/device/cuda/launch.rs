//! Loads the kernels and launches them, and times them if `QVIS_PROFILE` is set.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::{CString, c_void},
    ops::Range,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use bytemuck::Pod;

use super::{
    Cuda,
    api::{Handle, STREAM},
    driver::Context,
};
use crate::{device::host, error::Result};

pub const WARP: usize = 32;
/// The usual size of a block.
pub const THREADS: usize = 256;
/// The multiply-adds that one multiprocessor may do in a launch where a watchdog ends kernels after 2 s. An H200's take
/// about 20 ms for them in an exact search, which leaves room for a card that is many times slower.
pub const WATCHED_WORK: f64 = 2e9;
/// A multiply-add without tensor cores takes about as long as so many with them.
pub const PLAIN_WORK: f64 = 8.0;
/// `CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES`.
const MOST_SHARED_BYTES: i32 = 8;

/// The driver reads the image as 64-bit words.
#[repr(C, align(8))]
struct Image<Bytes: ?Sized>(Bytes);

static FATBIN: &Image<[u8]> = &Image(*include_bytes!("../../../kernels/qvis.fatbin"));

pub struct Kernels {
    context: Arc<Context>,
    module: Handle,
    functions: Mutex<HashMap<String, Handle>>,
    /// Calls and their time, by name.
    profile: Option<Mutex<BTreeMap<String, (usize, Duration)>>>,
}

// SAFETY: modules and functions are handles that the driver lets any thread use.
unsafe impl Send for Kernels {}
// SAFETY: as above.
unsafe impl Sync for Kernels {}

/// A kernel's parameter: plain bytes, laid out as the kernel declares them. A pointer is a `u64`.
pub trait Argument {}
impl<T: Pod> Argument for T {}

#[derive(Clone, Copy)]
pub struct Launch {
    pub blocks: [usize; 2],
    pub threads: usize,
    pub shared_bytes: usize,
}

impl Launch {
    pub fn blocks(blocks: usize, threads: usize) -> Self {
        Self { blocks: [blocks, 1], threads, shared_bytes: 0 }
    }

    /// A thread for each of `count` items.
    pub fn threads(count: usize) -> Self {
        Self::blocks(count.div_ceil(THREADS), THREADS)
    }

    /// A warp for each of `count` items.
    pub fn warps(count: usize) -> Self {
        Self::threads(count * WARP)
    }
}

impl Kernels {
    pub fn load(context: &Arc<Context>) -> Result<Self> {
        let mut module = std::ptr::null_mut();
        // SAFETY: the image is a whole fatbin.
        unsafe { (context.api.cuModuleLoadData)(&mut module, FATBIN.0.as_ptr().cast()) }.result()?;
        Ok(Self {
            context: context.clone(),
            module,
            functions: Mutex::default(),
            profile: std::env::var_os("QVIS_PROFILE").map(|_| Mutex::default()),
        })
    }

    fn function(&self, name: &str, shared_bytes: usize) -> Result<Handle> {
        let mut functions = self.functions.lock().expect("no lookup panics");
        if let Some(&function) = functions.get(name) {
            return Ok(function);
        }
        let (api, mut function, symbol) =
            (self.context.api, std::ptr::null_mut(), CString::new(name).expect("a kernel's name"));
        // SAFETY: the module is loaded for as long as `self` lives, and the function is one of its own.
        unsafe {
            (api.cuModuleGetFunction)(&mut function, self.module, symbol.as_ptr()).result()?;
            (api.cuFuncSetAttribute)(function, MOST_SHARED_BYTES, shared_bytes as i32).result()?;
        }
        Ok(*functions.entry(name.to_owned()).or_insert(function))
    }
}

impl Drop for Kernels {
    fn drop(&mut self) {
        // SAFETY: the module is loaded, and its kernels have ended.
        let _ = self.context.synchronize().map(|()| unsafe { (self.context.api.cuModuleUnload)(self.module) });
    }
}

impl Cuda {
    /// Cuts `items`, each of which takes `work` multiply-adds, into the runs that one launch each may do.
    pub(super) fn slices(&self, items: usize, work: f64) -> impl Iterator<Item = Range<usize>> {
        host::runs(items, ((self.multiprocessors as f64 * self.launch_work / work) as usize).clamp(1, items.max(1)))
    }

    /// Queues a kernel. `arguments` must be those that it declares, with addresses of tables of the sizes that it
    /// assumes; a mistake there can spoil the GPU's memory, but not the host's.
    pub(super) fn launch(&self, name: impl AsRef<str>, launch: Launch, arguments: &[&dyn Argument]) -> Result<()> {
        let Launch { blocks: [x, y], threads, shared_bytes } = launch;
        if x == 0 || y == 0 {
            return Ok(());
        }
        let function = self.kernels.function(name.as_ref(), shared_bytes)?;
        let mut pointers: Vec<*mut c_void> =
            arguments.iter().map(|&argument| std::ptr::from_ref(argument).cast_mut().cast()).collect();
        let ([x, y, threads, shared], extra) =
            ([x, y, threads, shared_bytes].map(|size| size as u32), std::ptr::null_mut());
        let (queue, pointers) = (self.context.api.cuLaunchKernel, pointers.as_mut_ptr());
        // SAFETY: the driver copies the arguments before it returns, and tables are freed only after queued work.
        self.timed(name.as_ref(), || {
            Ok(unsafe { queue(function, x, y, 1, threads, 1, 1, shared, STREAM, pointers, extra) }.result()?)
        })
    }

    pub(super) fn timed<T>(&self, name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(profile) = &self.kernels.profile else { return work() };
        self.context.synchronize()?;
        let start = Instant::now();
        let result = work()?;
        self.context.synchronize()?;
        let mut profile = profile.lock().expect("no timing panics");
        let (calls, time) = profile.entry(name.to_owned()).or_default();
        (*calls, *time) = (*calls + 1, *time + start.elapsed());
        Ok(result)
    }

    /// A line for each kernel and kind of transfer timed since the last call.
    pub fn take_profile(&self) -> Vec<String> {
        let timings = self
            .kernels
            .profile
            .iter()
            .flat_map(|profile| std::mem::take(&mut *profile.lock().expect("no timing panics")));
        timings
            .map(|(name, (calls, time))| format!("{name:<18} {calls:>6} calls {:>9.2} ms", time.as_secs_f64() * 1e3))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};

    /// Every source must be listed with its present sum.
    #[test]
    fn the_fatbin_is_built_from_these_sources() {
        let sums = std::fs::read_to_string("kernels/qvis.sha256").unwrap();
        for entry in std::fs::read_dir("kernels").unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            if name == "build" || name.contains(".cu") {
                let sum: String = Sha256::digest(std::fs::read(entry.path()).unwrap())
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect();
                assert!(sums.contains(&format!("{sum}  {name}\n")), "{name} has changed: run kernels/build");
            }
        }
    }
}
