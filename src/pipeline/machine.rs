//! Choosing the device, and starting a GPU while other work goes on.

use std::{
    str::FromStr,
    sync::{Arc, Mutex, OnceLock},
    thread::{self, JoinHandle},
};

use super::{Progress, timeline::Timeline};
use crate::{
    device::Backend,
    error::{Result, failed},
    settings::Shape,
};

/// What to compute on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// A GPU if there is one and the job repays starting it, else the CPU.
    Auto,
    /// All threads of the CPU.
    Cpu,
    /// Counted among the GPUs that `CUDA_VISIBLE_DEVICES` leaves visible.
    Cuda(usize),
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => {
                let ordinal = text.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok());
                ordinal.map(Self::Cuda).ok_or("use auto, cpu, cuda or cuda:N")
            }
        }
    }
}

pub(super) struct Machine {
    choice: DeviceChoice,
    device_memory: Option<usize>,
    timeline: Arc<Timeline>,
    cpu: Backend,
    starting: Mutex<Option<JoinHandle<Result<Backend>>>>,
    gpu: OnceLock<Result<Backend>>,
    announced: Mutex<&'static str>,
}

impl Machine {
    pub fn new(choice: DeviceChoice, device_memory: Option<usize>, timeline: Arc<Timeline>) -> Self {
        let (starting, gpu, announced) = Default::default();
        Self { choice, device_memory, timeline, cpu: Backend::cpu(), starting, gpu, announced }
    }

    /// Starts the GPU on a thread if a job of this shape, which may not be known yet, would use it.
    pub fn prepare(&self, shape: Option<Shape>) {
        let mut starting = self.starting.lock().expect("no holder panics");
        if let (Some(ordinal), None, None) = (self.ordinal(shape), &*starting, self.gpu.get()) {
            let (memory, timeline) = (self.device_memory, self.timeline.clone());
            let start = move || timeline.time_behind("start the GPU".into(), || Backend::cuda(ordinal, memory));
            *starting = Some(thread::spawn(start));
        }
    }

    /// The device for a job of this shape. Says which it is, and why.
    pub fn backend(&self, shape: Shape, progress: &dyn Progress) -> Result<&Backend> {
        self.prepare(Some(shape));
        let gpu =
            self.ordinal(Some(shape)).map(|_| self.gpu.get_or_init(|| self.timeline.time("device", || self.join())));
        let (backend, reason) = match (gpu, self.choice) {
            (Some(Ok(gpu)), _) => (gpu, String::new()),
            (Some(Err(error)), DeviceChoice::Auto) => (&self.cpu, format!(" (no GPU: {error})")),
            (Some(Err(error)), _) => return Err(error.clone()),
            (None, DeviceChoice::Auto) => (&self.cpu, " (too small a job to repay starting a GPU)".into()),
            (None, _) => (&self.cpu, String::new()),
        };
        let mut announced = self.announced.lock().expect("no holder panics");
        if std::mem::replace(&mut *announced, backend.kind()) != backend.kind() {
            progress.note(&format!("device: {}{reason}", backend.name()));
        }
        Ok(backend)
    }

    /// The device that last computed something.
    pub fn used(&self) -> Option<&Backend> {
        let announced = *self.announced.lock().expect("no holder panics");
        self.gpu.get().into_iter().flatten().chain([&self.cpu]).find(|backend| backend.kind() == announced)
    }

    fn ordinal(&self, shape: Option<Shape>) -> Option<usize> {
        match self.choice {
            DeviceChoice::Cuda(ordinal) => Some(ordinal),
            DeviceChoice::Auto if shape.is_some_and(repays_gpu) => Some(0),
            _ => None,
        }
    }

    fn join(&self) -> Result<Backend> {
        let starting = self.starting.lock().expect("no holder panics").take();
        let started = starting.and_then(|thread| thread.join().ok());
        started.unwrap_or_else(|| Err(failed!("the CUDA driver failed to start: `qvis doctor` may say why")))
    }
}

/// Whether the CPU would take longer than a GPU takes to start, about half a second.
fn repays_gpu(shape: Shape) -> bool {
    // Microseconds a row on one core. Threads help a job this small less than in proportion.
    let row = 25.0 + 0.07 * shape.dimension as f64;
    shape.rows as f64 * row / (rayon::current_num_threads() as f64).sqrt() > 400_000.0
}
