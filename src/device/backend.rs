//! Choosing a device when the program runs.

use serde::Serialize;

use super::{
    Affinities, Forces, NeighborSearch,
    cpu::Cpu,
    cuda::{self, Cuda, Gpu},
};
use crate::error::Result;

/// A processor with its memory, on which every stage can run. A clone is another handle to the same one.
pub trait Device: NeighborSearch + Affinities + Forces + Clone + 'static {}
impl<D: NeighborSearch + Affinities + Forces + Clone + 'static> Device for D {}

#[derive(Clone)]
pub enum Backend {
    Cpu(Cpu),
    Cuda(Cuda),
}

/// Evaluates an expression that is generic over the device, on the backend of a stage's context.
macro_rules! on_device {
    ($context:expr, |$device:ident| $work:expr) => {
        match $context.backend {
            // From within the pool, each of a stage's many short parallel loops is spared two thread wake-ups.
            $crate::device::Backend::Cpu($device) => rayon::scope(|_| $work),
            $crate::device::Backend::Cuda(cuda) => {
                let $device = cuda;
                let result = cuda.enter().and_then(|()| $work);
                cuda.take_profile().iter().for_each(|line| $context.monitor.note(line));
                result
            }
        }
    };
}
pub(crate) use on_device;

impl Backend {
    pub fn cpu() -> Self {
        Self::Cpu(Cpu::new())
    }

    /// Starts the driver, which takes a few tenths of a second. `memory` bounds what the process takes of the GPU's.
    pub fn cuda(ordinal: usize, memory: Option<usize>) -> Result<Self> {
        Ok(Self::Cuda(Cuda::open(ordinal, memory)?))
    }

    /// Returns how many GPUs the driver shows, which is none if there is no driver.
    pub fn gpu_count() -> usize {
        cuda::gpu_count()
    }

    #[cfg(test)]
    pub fn lesser_cpus() -> impl Iterator<Item = Self> {
        Cpu::lesser().into_iter().map(Self::Cpu)
    }

    /// Returns the same kind of backend, with room for `bytes` of buffers if it has memory of its own.
    #[cfg(test)]
    pub fn with_room(&self, bytes: usize) -> Self {
        match self {
            Self::Cpu(cpu) => Self::Cpu(cpu.clone()),
            Self::Cuda(_) => Self::Cuda(Cuda::with_room(bytes).unwrap()),
        }
    }

    /// Returns the same kind of backend, which cuts its work into launches of a few blocks if it is a GPU.
    #[cfg(test)]
    pub fn with_watchdog(&self) -> Self {
        match self {
            Self::Cpu(cpu) => Self::Cpu(cpu.clone()),
            Self::Cuda(_) => Self::Cuda(Cuda::with_watchdog(1e5).unwrap()),
        }
    }

    /// Names the instructions in use, which decide how results are rounded.
    #[cfg(test)]
    pub fn instruction_set(&self) -> String {
        match self {
            Self::Cpu(cpu) => cpu.simd().to_lowercase(),
            Self::Cuda(cuda) => cuda.architecture(),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Cpu(_) => "cpu",
            Self::Cuda(_) => "cuda",
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Cpu(cpu) => format!("{} threads, {}", rayon::current_num_threads(), cpu.simd()),
            Self::Cuda(cuda) => cuda.name.clone(),
        }
    }

    /// Returns the most GPU memory held so far, the driver's share included.
    pub fn peak_memory(&self) -> Option<usize> {
        match self {
            Self::Cpu(_) => None,
            Self::Cuda(cuda) => Some(cuda.peak_memory()),
        }
    }
}

/// Asks the NVIDIA driver for one queue of work instead of eight, unless the user has chosen. qvis uses only one, and
/// making and unmaking the others takes about 0.1 s.
///
/// It must be called before the process has a second thread.
pub fn shorten_gpu_start() {
    for name in ["CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_DEVICE_MAX_COPY_CONNECTIONS"] {
        if std::env::var_os(name).is_none() {
            // SAFETY: no other thread exists to read the environment.
            unsafe { std::env::set_var(name, "1") };
        }
    }
}

/// What this machine can compute on.
#[derive(Debug, Serialize)]
pub struct Survey {
    pub simd: String,
    pub threads: usize,
    /// The CUDA version that the NVIDIA driver supports, or why there is no driver to use.
    pub driver: Result<String, String>,
    pub gpus: Vec<Gpu>,
}

pub fn survey() -> Survey {
    let driver = cuda::driver().map_err(|error| error.to_string());
    let gpus = if driver.is_ok() { cuda::gpus() } else { Vec::new() };
    Survey { simd: Cpu::new().simd(), threads: rayon::current_num_threads(), driver, gpus }
}
