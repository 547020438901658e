//! The options that all commands share, and the engine that they set up.

use std::{
    env,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use clap::Args;
use serde::Serialize;

use super::{print, progress::ProgressDisplay, signals, timeline::Timeline};
use crate::{
    DeviceChoice, Engine, EngineOptions,
    error::{Result, failed},
    settings::{Job, Overrides, Pipeline},
    store::Store,
};

#[derive(Args)]
#[command(next_help_heading = "Shared options", next_display_order = 1000)]
pub struct SharedOptions {
    /// auto, cpu, cuda or cuda:N
    ///
    /// `auto` takes a GPU that has room, if the job repays starting it
    #[arg(long, global = true, default_value = "auto")]
    device: DeviceChoice,
    /// How many threads to use
    ///
    /// Default: OMP_NUM_THREADS, else every core that the process may use
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// The most host memory to use, such as 11G. Default: what is free
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_bytes, hide_short_help = true)]
    memory: Option<u64>,
    /// The most GPU memory to use. Default: what is free
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_bytes, hide_short_help = true)]
    device_memory: Option<u64>,
    /// Where artifacts are cached
    ///
    /// Default: QVIS_STORE, else .qvis beside the pipeline file
    #[arg(long, global = true, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Set any key of the pipeline file, such as graph.k=64
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = parse_assignment)]
    set: Vec<(String, String)>,
    /// How often a long stage saves its state
    #[arg(long, global = true, value_name = "TIME", default_value = "1m",
        value_parser = humantime::parse_duration, hide_short_help = true)]
    checkpoint_every: Duration,
    /// Print the result as JSON
    #[arg(long, global = true, hide_short_help = true)]
    pub json: bool,
    /// Print no progress or summary
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// Print a timeline
    #[arg(short, long, global = true, hide_short_help = true)]
    pub verbose: bool,
}

/// Parses a size in binary units, as Slurm does: `11G` is 11 × 2³⁰ bytes.
pub fn parse_bytes(text: &str) -> Result<u64, &'static str> {
    parse_size::Config::new().with_binary().parse_size(text).map_err(|_| "use a size such as 500M or 11G")
}

fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("use TABLE.KEY=VALUE, such as graph.k=64")?;
    Ok((key.trim().into(), value.trim().into()))
}

/// The state that every command gets for one run of the program.
pub struct Invocation {
    pub options: SharedOptions,
    /// These come from `--set` and from the settings' own flags.
    pub overrides: Overrides,
    pub engine: Engine,
    pub timeline: Timeline,
}

impl Invocation {
    /// Sets up the process: its thread pool, the engine, the signal listener and the timeline. `flags` has the keys and
    /// values that were given through the settings' own flags.
    pub fn new(started: Instant, options: SharedOptions, flags: &[(String, String)]) -> Result<Self> {
        let assignments = options.set.iter().chain(flags).map(|(key, value)| (key.as_str(), value.as_str()));
        let overrides = Overrides::new(assignments)?;

        let threads = options.threads.map(usize::from).or_else(default_threads).unwrap_or(1);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
        pool.map_err(|error| failed!("cannot start {threads} threads: {error}: lower --threads"))?;

        let engine = Engine::new(EngineOptions {
            device: options.device,
            threads: None,
            memory: options.memory.map(|bytes| bytes as usize),
            device_memory: options.device_memory.map(|bytes| bytes as usize),
            observer: Some(Arc::new(ProgressDisplay::new(options.quiet))),
            checkpoint_every: Some(options.checkpoint_every),
        })?;
        signals::listen(engine.clone()).map_err(|error| failed!("cannot listen for signals: {error}"))?;
        Ok(Self { options, overrides, engine, timeline: Timeline::install(started) })
    }

    /// Returns the store that the user named with `--store` or `QVIS_STORE`.
    pub fn named_store(&self) -> Option<Store> {
        let from_environment = || env::var_os("QVIS_STORE").filter(|path| !path.is_empty()).map(PathBuf::from);
        self.options.store.clone().or_else(from_environment).map(Store::at)
    }

    /// Returns the named store, or else the one beside the pipeline file, or else the one in the working folder.
    pub fn store(&self, pipeline: Option<&Path>) -> Store {
        self.named_store().unwrap_or_else(|| Store::at(pipeline.unwrap_or(Path::new("")).with_file_name(".qvis")))
    }

    /// Returns the jobs of a pipeline file's named variants, or all of its jobs if none is named.
    pub fn jobs(&self, pipeline: &Path, variants: &[String]) -> Result<Vec<Job>> {
        Pipeline::read(pipeline, &self.overrides)?.select(variants)
    }

    /// Prints a command's result: the `data` with `--json`, and otherwise the `text`.
    pub fn print_result(&self, data: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        let text = if self.options.json { serde_json::to_string_pretty(data) } else { Ok(text()) };
        print::to_stdout(&text.map_err(|error| failed!("cannot print JSON: {error}"))?)
    }
}

/// Returns OMP_NUM_THREADS, or else the number of cores. That variable may list a count for each level of nesting, of
/// which the first applies here.
fn default_threads() -> Option<usize> {
    let asked = env::var("OMP_NUM_THREADS").ok().and_then(|counts| counts.split(',').next()?.trim().parse().ok());
    asked.or_else(|| thread::available_parallelism().ok()).map(NonZeroUsize::get)
}
