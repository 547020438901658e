//! Choosing the device, and starting a GPU while other work goes on.

use std::{
    str::FromStr,
    sync::{Mutex, MutexGuard},
    thread::{self, JoinHandle},
};

use crate::{
    Observer,
    device::Backend,
    error::{Error, Result, failed},
    timing::{timed, timed_in_background},
    vectors::Shape,
};

/// What to compute on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// The first usable GPU that has room, if the job repays starting it, and else the CPU.
    #[default]
    Auto,
    /// All threads of the CPU.
    Cpu,
    /// One GPU, counted from 0 among those that `CUDA_VISIBLE_DEVICES` leaves visible.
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

pub(super) struct Devices {
    choice: DeviceChoice,
    device_memory: Option<usize>,
    cpu: Backend,
    state: Mutex<OpenDevices>,
}

#[derive(Default)]
struct OpenDevices {
    /// The thread that is starting the first GPU to try.
    starting: Option<JoinHandle<Result<Backend>>>,
    /// The GPU that was last tried, by its number. Trying another closes it.
    gpu: Option<(usize, Result<Backend>)>,
    /// The device that last computed something.
    used: Option<Backend>,
}

impl Devices {
    pub fn new(choice: DeviceChoice, device_memory: Option<usize>) -> Self {
        Self { choice, device_memory, cpu: Backend::cpu(), state: Mutex::default() }
    }

    /// Starts the GPU on a thread if a job of this shape, which may not be known yet, would use it.
    pub fn warm_up(&self, shape: Option<Shape>) {
        let mut state = self.state();
        if let (Some(ordinal), None, None) = (self.first_gpu(shape), &state.starting, &state.gpu) {
            let memory = self.device_memory;
            let start = move || timed_in_background("start the GPU", || Backend::cuda(ordinal, memory));
            // Without a thread, the GPU is started when it is needed.
            state.starting = thread::Builder::new().spawn(start).ok();
        }
    }

    /// Returns the device for a job of this shape, which `fits` must accept, and tells the observer which it is and
    /// why.
    pub fn choose(
        &self,
        shape: Shape,
        fits: &dyn Fn(&Backend) -> Result<()>,
        observer: &dyn Observer,
    ) -> Result<Backend> {
        let mut state = self.state();
        let (backend, reason) = match (self.choice, self.first_gpu(Some(shape))) {
            (DeviceChoice::Auto, Some(_)) => match self.gpu_with_room(&mut state, fits) {
                Ok(gpu) => (gpu, String::new()),
                // Most machines have no NVIDIA GPU, and their users need not hear of it.
                Err(Error::NoDriver) => (self.cpu.clone(), String::new()),
                Err(error) => (self.cpu.clone(), format!(" (no GPU: {error})")),
            },
            (DeviceChoice::Auto, None) => (self.cpu.clone(), " (too small a job to repay starting a GPU)".into()),
            (_, Some(ordinal)) => (self.gpu(&mut state, ordinal)?, String::new()),
            (_, None) => (self.cpu.clone(), String::new()),
        };
        if state.used.replace(backend.clone()).is_none_or(|used| used.name() != backend.name()) {
            observer.note(&format!("device: {}{reason}", backend.name()));
        }
        fits(&backend).map(|()| backend)
    }

    /// Returns the device that last computed something.
    pub fn used(&self) -> Option<Backend> {
        self.state().used.clone()
    }

    fn state(&self) -> MutexGuard<'_, OpenDevices> {
        self.state.lock().expect("no holder panics")
    }

    fn first_gpu(&self, shape: Option<Shape>) -> Option<usize> {
        match self.choice {
            DeviceChoice::Cuda(ordinal) => Some(ordinal),
            DeviceChoice::Auto if shape.is_some_and(repays_gpu) => Some(0),
            _ => None,
        }
    }

    /// Tries the GPU that is open, and then the others in order. The error is that of the first.
    fn gpu_with_room(&self, state: &mut OpenDevices, fits: &dyn Fn(&Backend) -> Result<()>) -> Result<Backend> {
        let first = state.gpu.as_ref().map_or(0, |(ordinal, _)| *ordinal);
        let mut attempt = |ordinal: usize| self.gpu(state, ordinal).and_then(|gpu| fits(&gpu).map(|()| gpu));
        let found = attempt(first).or_else(|error| {
            (0..Backend::gpu_count())
                .filter(|&ordinal| ordinal != first)
                .find_map(|ordinal| attempt(ordinal).ok())
                .ok_or(error)
        });
        // A GPU that is of no use must not keep memory that its other users need.
        state.gpu.take_if(|(_, gpu)| found.is_err() && gpu.is_ok());
        found
    }

    fn gpu(&self, state: &mut OpenDevices, ordinal: usize) -> Result<Backend> {
        if state.gpu.take_if(|(open, _)| *open != ordinal).is_some() || state.gpu.is_none() {
            let opened = timed("device", || match state.starting.take().map(JoinHandle::join) {
                Some(Ok(started)) => started,
                Some(Err(_)) => Err(failed!("the CUDA driver failed to start: `qvis doctor` may say why")),
                None => Backend::cuda(ordinal, self.device_memory),
            });
            state.gpu = Some((ordinal, opened));
        }
        state.gpu.as_ref().expect("just opened").1.clone()
    }
}

/// Whether the CPU would take longer than a GPU takes to start, about half a second.
fn repays_gpu(shape: Shape) -> bool {
    // Microseconds a row on one core. Threads help a job this small less than in proportion.
    let row = 25.0 + 0.07 * shape.dimension as f64;
    shape.rows as f64 * row / (rayon::current_num_threads() as f64).sqrt() > 400_000.0
}
