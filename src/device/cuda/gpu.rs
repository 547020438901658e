//! An open GPU, which launches kernels and times them if `QVIS_PROFILE` is set.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use super::{
    allocator::Allocator,
    driver::{Attribute, CudaContext, Gpu, gpu_count},
    kernel::{Kernel, Launch},
    module::Module,
    staging::Staging,
};
use crate::{device::host, error::Result};

/// The multiply-adds that one multiprocessor may do in a launch where a watchdog ends kernels after 2 s. An H200's take
/// about 20 ms for them in an exact search, which leaves room for a card that is many times slower.
const WATCHED_WORK: f64 = 2e9;
/// A multiply-add without tensor cores takes about as long as this many with them.
pub const PLAIN_WORK: f64 = 8.0;

/// The number of calls to each kernel and kind of transfer, and their time.
type Profile = BTreeMap<&'static str, (usize, Duration)>;

#[derive(Clone)]
pub struct Cuda {
    pub name: String,
    pub(super) multiprocessors: usize,
    /// The most multiply-adds that a multiprocessor may do in one launch.
    pub(super) launch_work: f64,
    /// Whether its memory is the host's.
    pub(super) is_integrated: bool,
    pub(super) allocator: Arc<Allocator>,
    pub(super) context: Arc<CudaContext>,
    module: Arc<Module>,
    staging: Arc<Mutex<Staging>>,
    profile: Option<Arc<Mutex<Profile>>>,
}

impl Cuda {
    pub fn open(ordinal: usize, budget: Option<usize>) -> Result<Self> {
        let context = CudaContext::open(ordinal)?;
        Ok(Self {
            name: context.name()?,
            multiprocessors: context.attribute(Attribute::Multiprocessors)? as usize,
            launch_work: if context.attribute(Attribute::HasWatchdog)? != 0 { WATCHED_WORK } else { f64::INFINITY },
            is_integrated: context.attribute(Attribute::IsIntegrated)? != 0,
            module: Module::load(&context)?.into(),
            staging: Mutex::new(Staging::new(&context)?).into(),
            allocator: Allocator::new(&context, budget)?.into(),
            profile: std::env::var_os("QVIS_PROFILE").map(|_| Arc::default()),
            context,
        })
    }

    /// Opens the first GPU with room for `bytes` of buffers, whatever the driver takes.
    #[cfg(test)]
    pub fn with_room(bytes: usize) -> Result<Self> {
        let mut cuda = Self::open(0, None)?;
        Arc::get_mut(&mut cuda.allocator).expect("nothing is allocated yet").budget = bytes;
        Ok(cuda)
    }

    /// Opens the first GPU as if a watchdog allowed a multiprocessor only so much `work` in a launch.
    #[cfg(test)]
    pub fn with_watchdog(work: f64) -> Result<Self> {
        Ok(Self { launch_work: work, ..Self::open(0, None)? })
    }

    #[cfg(test)]
    pub fn architecture(&self) -> String {
        let (major, minor) = self.context.capability().unwrap();
        format!("sm_{major}{minor}")
    }

    /// Lets the calling thread use this GPU.
    pub fn enter(&self) -> Result<()> {
        self.context.enter()
    }

    pub fn peak_memory(&self) -> usize {
        self.allocator.peak()
    }

    pub(super) fn staging(&self) -> MutexGuard<'_, Staging> {
        self.staging.lock().expect("no transfer panics")
    }

    /// Cuts `items`, each of which takes `work` multiply-adds, into the runs that one launch each may do.
    pub(super) fn slices(&self, items: usize, work: f64) -> impl Iterator<Item = Range<usize>> {
        host::runs(items, ((self.multiprocessors as f64 * self.launch_work / work) as usize).clamp(1, items.max(1)))
    }

    /// Queues a kernel, unless the launch has no blocks.
    pub(super) fn launch<A>(&self, kernel: &Kernel<A>, launch: Launch, arguments: A) -> Result<()> {
        if launch.blocks.contains(&0) {
            return Ok(());
        }
        self.timed(kernel.name, || self.module.launch(kernel, launch, arguments))
    }

    pub(super) fn timed<T>(&self, name: &'static str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(profile) = &self.profile else { return work() };
        self.context.synchronize()?;
        let start = Instant::now();
        let result = work()?;
        self.context.synchronize()?;
        let mut profile = profile.lock().expect("no timing panics");
        let (calls, time) = profile.entry(name).or_default();
        *calls += 1;
        *time += start.elapsed();
        Ok(result)
    }

    /// Returns a line for each kernel and kind of transfer that has been timed since the last call.
    pub fn take_profile(&self) -> Vec<String> {
        let take = |profile: &Arc<Mutex<Profile>>| std::mem::take(&mut *profile.lock().expect("no timing panics"));
        let timings = self.profile.iter().flat_map(take);
        timings
            .map(|(name, (calls, time))| format!("{name:<22} {calls:>6} calls {:>9.2} ms", time.as_secs_f64() * 1e3))
            .collect()
    }
}

/// Lists the visible GPUs, and tries each out by loading the kernels.
pub fn gpus() -> Vec<Gpu> {
    let examine = |gpu: &mut Gpu| -> Result<()> {
        let context = CudaContext::new(gpu.ordinal)?;
        let (major, minor) = context.capability()?;
        (gpu.name, gpu.capability) = (context.name()?, format!("{major}.{minor}"));
        (gpu.free_memory, gpu.memory) = context.memory()?;
        Cuda::open(gpu.ordinal, None).map(drop)
    };
    let gpu = |ordinal| {
        let mut gpu = Gpu { ordinal, ..Gpu::default() };
        gpu.problem = examine(&mut gpu).err().map(|error| error.to_string());
        gpu
    };
    (0..gpu_count()).map(gpu).collect()
}
