//! The command line: arguments in, tables and progress out.

mod atsne;
mod dag;
mod doctor;
mod evaluate;
mod export;
mod flags;
mod generate;
mod init;
mod inspect;
mod limits;
mod map_source;
mod options;
mod place;
mod plot;
mod print;
mod progress;
mod run;
mod signals;
mod stage;
mod status;
mod store;
mod summary;
mod sweep;
mod timeline;

use std::{
    panic,
    sync::{Mutex, PoisonError},
    time::Instant,
};

use clap::{
    Args, FromArgMatches, Subcommand,
    error::{ContextKind, ContextValue},
};

use self::options::{Invocation, SharedOptions};
use crate::{
    Error, MemoryKind,
    error::{Result, failed},
    mapped,
    stage::STAGES,
};

#[derive(Subcommand)]
enum Command {
    /// Map a file of vectors, through every stage
    Embed(run::Embed),
    /// Run a pipeline file, skipping the stages that are cached
    Run(run::RunCommand),
    /// Join the input's labels and other columns to a map
    Export(export::ExportCommand),
    /// Draw a map as a PNG image, or as an HTML page to explore
    Plot(plot::PlotCommand),
    /// Score a map, from qvis or any other tool, against its input
    Evaluate(evaluate::Evaluate),
    /// Put new rows on a finished map, without moving it
    Place(place::Place),
    /// Run the paper's method, with the flags and files of its original program
    Atsne(atsne::Atsne),
    /// Write a pipeline file for some data
    Init(init::Init),
    /// Say which stages of a pipeline would run, and why
    Status(status::StatusCommand),
    /// Draw a pipeline's stages and what its variants share
    Dag(dag::Dag),
    /// Describe an artifact, or how a data file would be read
    Inspect(inspect::Inspect),
    /// Check every file of a store against its hash
    Verify(store::Verify),
    /// Remove from a store what no pipeline's latest run uses
    Gc(store::Gc),
    /// Say what this machine can compute on, and why
    Doctor,
    /// Print the JSON Schema of the pipeline file, for editors
    Schema(generate::SchemaCommand),
    /// Print completions for a shell
    Completions(generate::Completions),
}

/// Builds the whole command line. The stages' commands and the settings' flags are generated from their declarations.
fn command() -> clap::Command {
    let program = clap::Command::new("qvis").version(env!("CARGO_PKG_VERSION")).max_term_width(120);
    // The stages are listed after `embed` and `run`.
    let program = Command::augment_subcommands(program)
        .mut_subcommands(|command| {
            let order = command.get_display_order();
            command.display_order(if order < 2 { order } else { order + 100 })
        })
        .subcommands(stage::commands().zip(2..).map(|(command, order)| command.display_order(order)));
    SharedOptions::augment_args(program)
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .mut_subcommands(flags::add)
}

/// Runs the program, and ends the process with its status.
pub fn main() -> ! {
    let started = Instant::now();
    crate::device::shorten_gpu_start();
    mapped::report_truncation();
    limits::report_limits();
    // The readers catch a library's panic on a damaged file. The hook therefore only notes the message, which is shown
    // if the panic gets this far.
    static PANIC: Mutex<String> = Mutex::new(String::new());
    let last_panic = || PANIC.lock().unwrap_or_else(PoisonError::into_inner);
    panic::set_hook(Box::new(move |panic| *last_panic() = panic.to_string()));
    let outcome = panic::catch_unwind(|| dispatch(started));
    let outcome = outcome.unwrap_or_else(|_| Err(failed!("a fault in qvis itself, worth reporting: {}", last_panic())));

    if let Err(error) = &outcome {
        print::to_stderr(&format!("error: {error}{}", remedy(error)));
    }
    signals::exit(match outcome {
        Ok(()) => 0,
        Err(error) if error.is_user_error() => 2,
        Err(_) => 1,
    })
}

/// Returns what the program's own flags can do about an error.
fn remedy(error: &Error) -> &'static str {
    match error {
        Error::Memory { kind: MemoryKind::Host, .. } => ", or allow more with --memory",
        Error::Memory { kind: MemoryKind::Gpu, .. } => ", or allow more with --device-memory, or use --device cpu",
        Error::NoDriver | Error::NoDevice { .. } => ", or use --device cpu",
        _ => "",
    }
}

/// Parses the arguments, and runs the command.
fn dispatch(started: Instant) -> Result<()> {
    let advice_for = |flag: &str| {
        let partial = command().ignore_errors(true).try_get_matches().ok()?;
        flags::advice_for(partial.subcommand_name()?, flag)
    };
    let matches = command().try_get_matches().or_else(|error| match error.get(ContextKind::InvalidArg) {
        Some(ContextValue::String(flag)) if let Some(advice) = advice_for(flag) => Err(Error::Invalid(advice)),
        _ => error.exit(),
    })?;
    let options = SharedOptions::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let qvis = &Invocation::new(started, options, &flags::given(&matches))?;
    let (name, arguments) = matches.subcommand().expect("a command is required");
    if let Some(stage) = STAGES.iter().find(|stage| stage.name == name && stage.command.is_some()) {
        return stage::run(qvis, stage, arguments);
    }
    match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Embed(command) => command.run(qvis),
        Command::Run(command) => command.run(qvis),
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
        Command::Completions(command) => command.run(self::command()),
    }
}

#[cfg(test)]
#[test]
fn no_two_flags_of_a_command_share_a_name() {
    command().debug_assert();
}
