//! `export`: a map with its input's labels and other columns.

use std::{
    io::{self, BufWriter, ErrorKind, IsTerminal, Write},
    path::PathBuf,
};

use arrow_array::RecordBatch;
use clap::Args;

use super::{map_source::MapSource, options::Invocation, print, signals, summary};
use crate::{
    commands::{self, CommandReport},
    error::{Result, failed, invalid},
    export::{self, Format},
    files::Output,
    input::Selection,
    region::Region,
};

#[derive(Args)]
pub struct ExportCommand {
    /// Any map, from qvis or another tool. Without its input it is only converted. Default: the pipeline's
    #[arg(required_unless_present = "pipeline")]
    map: Option<PathBuf>,
    #[command(flatten)]
    source: MapSource,
    /// The result. Default: standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Default: the output's extension, or csv for standard output
    #[arg(long)]
    format: Option<Format>,
    /// Add each row's neighbours from this result of `qvis graph`, as Embedding Atlas reads them
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
    /// Keep only the rows between two opposite corners. For a 3D map these may have a Z too
    #[arg(long = "box", value_name = "X0,Y0,X1,Y1", allow_hyphen_values = true)]
    region: Option<Region>,
    /// Give the anchors in this result of `qvis project`, with their commonest labels, in place of the points
    #[arg(long, value_name = "FILE", conflicts_with_all = ["graph", "region"])]
    anchors: Option<PathBuf>,
    /// Give the map's snapshots, with a row for each snapshot and point
    #[arg(long, conflicts_with_all = ["input", "graph", "region", "anchors"])]
    snapshots: bool,
    /// Only print a hash that changes when the input or the labels do, for a workflow engine
    #[arg(long, conflicts_with = "pipeline")]
    fingerprint: bool,
}

impl ExportCommand {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let spec = || qvis.overrides.spec("export", |key| key.starts_with("input."));
        if self.fingerprint {
            return print::to_stdout(&commands::fingerprint(self.source.input.as_deref(), &spec()?, true)?.to_string());
        }
        let path = self.output.as_deref().filter(|&path| path != "-");
        let format = match (self.format, path) {
            (Some(format), _) => format,
            (None, Some(path)) => Format::of(path)?,
            (None, None) => Format::Csv,
        };
        if self.graph.is_some() && ![Format::Parquet, Format::Arrow].contains(&format) {
            return Err(invalid!("neighbours are lists, which only Parquet and Arrow hold: choose one of those"));
        }
        let is_text = [Format::Csv, Format::Tsv].contains(&format);
        if path.is_none() && (qvis.options.json || (io::stdout().is_terminal() && !is_text)) {
            return Err(invalid!("standard output is a terminal or is taken by --json: name a file with -o"));
        }
        let (map, job) = match (self.source.is_given(), self.map) {
            (false, _) if spec()?.selection != Selection::default() => {
                return Err(invalid!("labels and other columns come with the input: name it with --input"));
            }
            (false, Some(map)) => (self.source.map(map), None),
            (_, map) => {
                let origin = self.source.origin(qvis, "export", map)?;
                (origin.map, Some(origin.job))
            }
        };
        let Self { graph, anchors, region, snapshots, .. } = self;
        let request = commands::ExportRequest { map, job, graph, anchors, region, snapshots, format };
        let engine = &qvis.engine;
        let Some(path) = path else { return print_table(&request.table(engine)?, format) };
        let output = Output::new(path, &request.inputs(engine)?)?;
        for note in export::save(&request.table(engine)?, format, &output)? {
            engine.note(&note);
        }
        summary::show(qvis, &CommandReport::of_file(path), None)
    }
}

fn print_table(table: &RecordBatch, format: Format) -> Result<()> {
    if io::stdout().is_terminal() {
        // This way escapes any control characters in the input's columns, which a terminal would obey.
        let mut text = vec![];
        export::write(table, format, &mut text)?;
        return print::to_stdout(&String::from_utf8_lossy(&text));
    }
    let mut out = BufWriter::with_capacity(1 << 16, PipedStdout(io::stdout()));
    export::write(table, format, &mut out)?;
    out.flush().map_err(|error| failed!("cannot write to standard output: {error}"))
}

/// Standard output, which ends the program with status 0 once its reader has closed the pipe, as `head` does.
struct PipedStdout(io::Stdout);

fn exit_on_broken_pipe(error: &io::Error) {
    if error.kind() == ErrorKind::BrokenPipe {
        signals::exit(0);
    }
}

impl Write for PipedStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect_err(exit_on_broken_pipe)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().inspect_err(exit_on_broken_pipe)
    }
}
