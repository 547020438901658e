//! Loads the kernels and launches them, and times them if `QVIS_PROFILE` is set.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::{CString, c_void},
    sync::Mutex,
    time::{Duration, Instant},
};

use bytemuck::Pod;
use cudarc::driver::{result, sys};

use super::Cuda;
use crate::error::Result;

/// The context's default stream.
pub const STREAM: sys::CUstream = std::ptr::null_mut();
pub const WARP: usize = 32;
/// The usual size of a block.
pub const THREADS: usize = 256;

/// The driver reads the image as 64-bit words.
#[repr(C, align(8))]
struct Image<Bytes: ?Sized>(Bytes);

static FATBIN: &Image<[u8]> = &Image(*include_bytes!("../../../kernels/qvis.fatbin"));

pub struct Kernels {
    module: sys::CUmodule,
    functions: Mutex<HashMap<String, sys::CUfunction>>,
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
    pub fn load() -> Result<Self> {
        // SAFETY: the image is a whole fatbin.
        let module = unsafe { result::module::load_data(FATBIN.0.as_ptr().cast()) }?;
        Ok(Self {
            module,
            functions: Mutex::default(),
            profile: std::env::var_os("QVIS_PROFILE").map(|_| Mutex::default()),
        })
    }

    fn function(&self, name: &str, shared_bytes: usize) -> Result<sys::CUfunction> {
        let mut functions = self.functions.lock().expect("no lookup panics");
        if let Some(&function) = functions.get(name) {
            return Ok(function);
        }
        let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the module is loaded for as long as `self` lives, and the function is one of its own.
        let function = unsafe {
            let function = result::module::get_function(self.module, CString::new(name).expect("a kernel's name"))?;
            result::function::set_function_attribute(function, attribute, shared_bytes as i32)?;
            function
        };
        Ok(*functions.entry(name.to_owned()).or_insert(function))
    }
}

impl Cuda {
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
        let (grid, block) = ((x as u32, y as u32, 1), (threads as u32, 1, 1));
        // SAFETY: the driver copies the arguments before it returns, and tables are freed only after queued work.
        self.timed(name.as_ref(), || {
            Ok(unsafe { result::launch_kernel(function, grid, block, shared_bytes as u32, STREAM, &mut pointers) }?)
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
