//! What every stage of one command shares, and running one stage under watch.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use arrow_buffer::Buffer;

use super::{
    DeviceChoice, Step,
    interrupt::{
        Hold, {self},
    },
    machine::Machine,
    steps::Operands,
    timeline::Timeline,
};
use crate::{
    artifact::Artifact,
    device::{Backend, free_host_memory, process_room},
    error::{Result, failed},
    settings::{Settings, Shape},
    stage::{Context, Monitor, Need},
};

/// Whoever shows a run to the user.
pub trait Progress: Send + Sync {
    fn begin(&self, stage: &str);
    fn advance(&self, done: usize, total: usize);
    fn end(&self);
    fn note(&self, message: &str);
}

/// Where one run of a stage keeps its checkpoint.
pub(super) trait Resume: Sync {
    fn save(&self, parts: &[&[u8]]) -> Result<()>;
    fn restore(&self) -> Option<Vec<Buffer>>;
}

pub struct Session {
    pub(super) machine: Machine,
    pub progress: Arc<dyn Progress>,
    pub timeline: Arc<Timeline>,
    /// The host memory that a stage may use, if not all that is free.
    pub memory: Option<usize>,
    pub checkpoint_every: Duration,
}

/// A stage's result. While it lives, a signal waits for it to be written.
pub(super) struct Computed {
    pub artifact: Artifact,
    pub seconds: f64,
    pub device: String,
    _hold: Hold,
}

impl Session {
    pub fn new(
        started: Instant,
        device: DeviceChoice,
        device_memory: Option<usize>,
        progress: Arc<dyn Progress>,
    ) -> Self {
        let timeline = Arc::new(Timeline::new(started));
        let machine = Machine::new(device, device_memory, timeline.clone());
        Self { machine, progress, timeline, memory: None, checkpoint_every: Duration::MAX }
    }

    /// The device that last computed something.
    pub fn device_used(&self) -> Option<Arc<Backend>> {
        self.machine.used()
    }

    /// The host memory that may be taken: `--memory` or what is free, within the limits of the process.
    pub fn host_memory(&self) -> usize {
        self.memory.map_or_else(free_host_memory, |memory| memory.min(process_room()))
    }

    /// What `bytes` that are held already take from [`Self::host_memory`]. Free memory leaves them out by itself.
    pub(super) fn counted(&self, bytes: usize) -> usize {
        self.memory.map_or(0, |_| bytes)
    }

    /// Waits for a device that suits an input of this shape, and refuses `needs` that would not fit it or the host while
    /// `held` bytes are taken.
    pub(super) fn bench(&self, shape: Shape, needs: &[Need], held: usize) -> Result<Bench<'_>> {
        let memory = self.host_memory().saturating_sub(held);
        let fits = |backend: &Backend| {
            needs.iter().try_for_each(|need| need.check_in(&Context { backend, monitor: &(), memory }))
        };
        Ok(Bench { session: self, backend: self.machine.backend(shape, &fits, &*self.progress)?, memory })
    }
}

/// A device that is ready, and the host memory to use beside it.
#[derive(Clone)]
pub(super) struct Bench<'a> {
    session: &'a Session,
    pub backend: Arc<Backend>,
    memory: usize,
}

impl Bench<'_> {
    /// The same, while `bytes` more are held.
    pub fn less(&self, bytes: usize) -> Self {
        Self { memory: self.memory.saturating_sub(bytes), ..self.clone() }
    }

    pub fn compute(
        &self,
        step: &Step,
        operands: &Operands,
        settings: &Settings,
        resume: Option<&dyn Resume>,
    ) -> Result<Computed> {
        let (artifact, seconds) =
            self.work(step.name(), resume, |context| (step.compute)(context, operands, settings))?;
        Ok(Computed { artifact, seconds, device: self.backend.name(), _hold: Hold::new() })
    }

    /// Shows the progress of any work, and times it.
    pub fn work<T>(
        &self,
        name: &str,
        resume: Option<&dyn Resume>,
        work: impl FnOnce(&Context) -> Result<T>,
    ) -> Result<(T, f64)> {
        if interrupt::is_requested() {
            return Err(failed!("interrupted before {name}"));
        }
        let Session { progress, timeline, .. } = self.session;
        let watch = self.watch(name, resume);
        let start = Instant::now();
        progress.begin(name);
        let result = timeline.time(name, || work(&self.context(&watch)));
        progress.end();
        Ok((result?, start.elapsed().as_secs_f64()))
    }

    fn watch<'a>(&'a self, stage: &'a str, resume: Option<&'a dyn Resume>) -> Watch<'a> {
        Watch { session: self.session, stage, resume, last_saved: Mutex::new(Instant::now()), hold: OnceLock::new() }
    }

    fn context<'a>(&'a self, monitor: &'a Watch) -> Context<'a> {
        Context { backend: &self.backend, monitor, memory: self.memory }
    }
}

struct Watch<'a> {
    session: &'a Session,
    stage: &'a str,
    resume: Option<&'a dyn Resume>,
    last_saved: Mutex<Instant>,
    /// Taken once the stage shows that it can checkpoint. Any other stage just dies on a signal.
    hold: OnceLock<Hold>,
}

impl Watch<'_> {
    fn resume(&self) -> Option<&dyn Resume> {
        self.resume.inspect(|_| _ = self.hold.get_or_init(Hold::new))
    }
}

impl Monitor for Watch<'_> {
    fn advance(&self, done: usize, total: usize) {
        self.session.progress.advance(done, total);
    }

    fn note(&self, message: &str) {
        self.session.progress.note(message);
    }

    fn checkpoint_due(&self) -> bool {
        let unsaved = self.last_saved.lock().expect("no holder panics").elapsed();
        self.resume().is_some() && (interrupt::is_requested() || unsaved >= self.session.checkpoint_every)
    }

    fn save(&self, parts: &[&[u8]]) -> Result<()> {
        if let Some(resume) = self.resume() {
            self.session.timeline.time_behind(format!("checkpoint {}", self.stage), || resume.save(parts))?;
            *self.last_saved.lock().expect("no holder panics") = Instant::now();
        }
        if interrupt::is_requested() {
            self.note(&format!("{}: saved; the same command resumes from here", self.stage));
            return Err(failed!("interrupted"));
        }
        Ok(())
    }

    fn restore(&self) -> Option<Vec<Buffer>> {
        self.resume()?.restore().inspect(|_| self.note(&format!("{}: resuming from a checkpoint", self.stage)))
    }
}
