//! The engine itself, which holds the device, the threads, the memory budget and the observer.

use std::{sync::Arc, time::Duration};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::devices::{DeviceChoice, Devices};
use crate::{
    Observer,
    device::{Backend, free_host_memory, process_room},
    error::{Result, failed},
    stage::{Context, Need},
    vectors::Shape,
};

/// What an [`Engine`] may use. Start from [`EngineOptions::default`] and change what you need.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct EngineOptions {
    /// The default takes a GPU if there is one and the job repays starting it.
    pub device: DeviceChoice,
    /// By default the engine computes on the caller's rayon pool.
    pub threads: Option<usize>,
    /// The most host memory to use, in bytes. The default is what is free.
    pub memory: Option<usize>,
    /// The most GPU memory to use, in bytes. The default is what is free.
    pub device_memory: Option<usize>,
    /// Follows the work, and may cancel it.
    pub observer: Option<Arc<dyn Observer>>,
    /// How often a long stage saves its state, where there is a place for it.
    pub(crate) checkpoint_every: Option<Duration>,
}

/// Computes maps. It starts its GPU once, so keep it for as long as there is work. A clone is another handle to it.
///
/// The same data, settings and kind of device give the same bytes, whatever the threads and the memory.
#[derive(Clone)]
pub struct Engine(Arc<Resources>);

struct Resources {
    devices: Devices,
    pool: Option<ThreadPool>,
    observer: Arc<dyn Observer>,
    memory: Option<usize>,
    checkpoint_every: Duration,
    holds: Hold,
}

/// While one of these lives, there is work that the process should save before it ends.
pub type Hold = Arc<()>;

/// A device that is ready, and the host memory to use beside it.
#[derive(Clone)]
pub struct Allotment {
    pub backend: Backend,
    pub memory: usize,
}

impl Engine {
    /// Makes an engine. No GPU is started until a job needs it.
    ///
    /// # Errors
    ///
    /// It fails if the threads cannot be started.
    pub fn new(options: EngineOptions) -> Result<Self> {
        let pool = options.threads.map(|threads| ThreadPoolBuilder::new().num_threads(threads).build()).transpose();
        Ok(Self(Arc::new(Resources {
            devices: Devices::new(options.device, options.device_memory),
            pool: pool.map_err(|error| failed!("cannot start the threads: {error}: ask for fewer"))?,
            observer: options.observer.unwrap_or_else(|| Arc::new(())),
            memory: options.memory,
            checkpoint_every: options.checkpoint_every.unwrap_or(Duration::MAX),
            holds: Hold::default(),
        })))
    }

    pub(crate) fn observer(&self) -> &dyn Observer {
        &*self.0.observer
    }

    pub(crate) fn note(&self, message: &str) {
        self.0.observer.note(message);
    }

    /// Runs `work` on the engine's threads.
    pub(crate) fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.0.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// Starts the GPU in the background if a job of this shape, which may not be known yet, would use it.
    pub(crate) fn warm_up(&self, shape: Option<Shape>) {
        self.0.devices.warm_up(shape);
    }

    /// Returns the device that last computed something.
    pub(crate) fn device_used(&self) -> Option<Backend> {
        self.0.devices.used()
    }

    /// Returns the host memory that may be taken: the budget or what is free, within the limits of the process.
    pub(crate) fn host_memory(&self) -> usize {
        self.0.memory.map_or_else(free_host_memory, |memory| memory.min(process_room()))
    }

    /// Returns what `bytes` that are held already take from [`Self::host_memory`]. Free memory leaves them out by
    /// itself.
    pub(crate) fn budgeted(&self, bytes: usize) -> usize {
        self.0.memory.map_or(0, |_| bytes)
    }

    /// Waits for a device that suits an input of this shape, and refuses `needs` that would not fit it or the host.
    pub(crate) fn allot(&self, shape: Shape, needs: &[Need]) -> Result<Allotment> {
        let memory = self.host_memory();
        let fits = |backend: &Backend| {
            needs.iter().try_for_each(|need| need.check(&Context { backend, monitor: &(), memory }))
        };
        Ok(Allotment { backend: self.0.devices.choose(shape, &fits, self.observer())?, memory })
    }

    pub(crate) fn has_unsaved_work(&self) -> bool {
        Arc::strong_count(&self.0.holds) > 1
    }

    pub(super) fn hold(&self) -> Hold {
        self.0.holds.clone()
    }

    pub(super) fn checkpoint_every(&self) -> Duration {
        self.0.checkpoint_every
    }
}
