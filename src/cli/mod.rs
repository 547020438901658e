//! The command line: arguments in, tables and progress out.

mod atsne;
mod dag;
mod doctor;
mod export;
mod flags;
mod generate;
mod init;
mod inspect;
mod limits;
mod options;
mod plot;
mod print;
mod progress;
mod run;
mod stage;
mod status;
mod summary;
mod upkeep;
mod uses;

use std::{
    panic,
    sync::{Mutex, PoisonError},
    time::Instant,
};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::options::{Invocation, Options};
use crate::{
    error::{Result, failed},
    mapped,
    pipeline::interrupt,
};

#[derive(Parser)]
#[command(name = "qvis", version, about, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Map a file of vectors, through every stage
    Embed(run::Embed),
    /// Run a pipeline file, skipping the stages that are cached
    Run(run::Run),
    /// Stage 1: cluster the vectors into centers
    Quantize(stage::Quantize),
    /// Stage 2: find each point's nearest points and centers
    Graph(stage::Graph),
    /// Stage 3: turn the graph's distances into affinities
    Weights(stage::Weights),
    /// Stage 4: place the centers on the map, as anchors
    Project(stage::Project),
    /// Stage 5: place the points on the map
    Layout(stage::Layout),
    /// Join the input's labels and other columns to a map
    Export(export::Export),
    /// Draw a map as a PNG image, or as an HTML page to explore
    Plot(plot::Plot),
    /// Score a map, from qvis or any other tool, against its input
    Evaluate(uses::Evaluate),
    /// Put new rows on a finished map, without moving it
    Place(uses::Place),
    /// Run the paper's method, with the flags and files of its original program
    Atsne(atsne::Flags),
    /// Write a pipeline file for some data
    Init(init::Init),
    /// Say which stages of a pipeline would run, and why
    Status(status::Status),
    /// Draw a pipeline's stages and what its variants share
    Dag(dag::Dag),
    /// Describe an artifact, or how a data file would be read
    Inspect(inspect::Inspect),
    /// Check every file of a store against its hash
    Verify(upkeep::Verify),
    /// Remove from a store what no pipeline's latest run uses
    Gc(upkeep::Gc),
    /// Say what this machine can compute on, and why
    Doctor,
    /// Print the JSON Schema of the pipeline file, for editors
    Schema(generate::Schema),
    /// Print completions for a shell
    Completions(generate::Completions),
}

fn command() -> clap::Command {
    Cli::command().mut_subcommands(flags::add)
}

/// Runs the program, and ends the process with its status.
pub fn main() -> ! {
    let started = Instant::now();
    crate::device::shorten_gpu_start();
    mapped::report_truncation();
    limits::report_limits();
    // Readers catch a library's panic on a damaged file, so only one that gets here is shown.
    static PANIC: Mutex<String> = Mutex::new(String::new());
    let last_panic = || PANIC.lock().unwrap_or_else(PoisonError::into_inner);
    panic::set_hook(Box::new(move |panic| *last_panic() = panic.to_string()));
    let outcome = panic::catch_unwind(|| dispatch(started));
    let outcome = outcome.unwrap_or_else(|_| Err(failed!("a fault in qvis itself, worth reporting: {}", last_panic())));

    if let Err(error) = &outcome {
        print::aside(&format!("error: {error}"));
    }
    interrupt::exit(match outcome {
        Ok(()) => 0,
        Err(error) if error.is_callers() => 2,
        Err(_) => 1,
    })
}

fn dispatch(started: Instant) -> Result<()> {
    let matches = command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let qvis = &Invocation::new(started, cli.options, &flags::given(&matches))?;
    match cli.command {
        Command::Embed(command) => command.run(qvis),
        Command::Run(command) => command.run(qvis),
        Command::Quantize(command) => command.run(qvis),
        Command::Graph(command) => command.run(qvis),
        Command::Weights(command) => command.run(qvis),
        Command::Project(command) => command.run(qvis),
        Command::Layout(command) => command.run(qvis),
        Command::Export(command) => command.run(qvis),
        Command::Plot(command) => command.run(qvis),
        Command::Evaluate(command) => command.run(qvis),
        Command::Place(command) => command.run(qvis),
        Command::Atsne(command) => command.run(qvis),
        Command::Init(command) => command.run(qvis),
        Command::Status(command) => command.run(qvis),
        Command::Dag(command) => command.run(qvis),
        Command::Inspect(command) => command.run(qvis),
        Command::Verify(command) => command.run(qvis),
        Command::Gc(command) => command.run(qvis),
        Command::Doctor => doctor::run(qvis),
        Command::Schema(command) => command.run(),
        Command::Completions(command) => command.run(),
    }
}

#[cfg(test)]
#[test]
fn no_two_flags_of_a_command_share_a_name() {
    command().debug_assert();
}
