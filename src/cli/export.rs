//! `export`: a map with its input's labels and other columns.

use std::{
    io::{self, BufWriter, ErrorKind, IsTerminal, Write},
    path::{Path, PathBuf},
};

use arrow_array::RecordBatch;
use clap::Args;

use super::{options::Invocation, summary};
use crate::{
    artifact::{self, Decoded, Map, VECTORS},
    error::{Result, failed, invalid},
    export::{self, Format},
    files::{Output, Watched},
    input::{self, Columns, Selection},
    pipeline::Report,
    region::Region,
};

#[derive(Args)]
pub struct Export {
    /// The result of `qvis layout`
    map: PathBuf,
    /// The file that the map was made from. Without it, no columns are joined
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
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
}

impl Export {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let selection = qvis.overrides.spec("export", |key| key.starts_with("input."))?.input.selection;
        let path = self.output.as_deref().filter(|&path| path != "-");
        let format = self.format.map_or_else(|| path.map_or(Ok(Format::Csv), Format::of), Ok)?;
        if self.graph.is_some() && ![Format::Parquet, Format::Arrow].contains(&format) {
            return Err(invalid!("neighbours are lists, which only Parquet and Arrow hold: choose one of those"));
        }
        let Some(path) = path else {
            if qvis.options.json || (io::stdout().is_terminal() && ![Format::Csv, Format::Tsv].contains(&format)) {
                return Err(invalid!("standard output is a terminal or is taken by --json: name a file with -o"));
            }
            return print(&self.table(&selection)?, format);
        };

        let mut inputs = self.input.as_deref().map_or(Ok(vec![]), input::files)?;
        inputs.extend(input::side_files(&selection, Path::new("")));
        inputs.extend([Some(&self.map), self.graph.as_ref(), self.anchors.as_ref()].into_iter().flatten().cloned());
        let output = Output::new(path, &Watched::new(inputs)?)?;
        let table = self.table(&selection)?;
        output.write(|out| export::write(&table, format, out))?;
        summary::show(qvis, &Report { stages: Vec::new(), results: vec![path.into()] }, None)
    }

    fn table(&self, selection: &Selection) -> Result<RecordBatch> {
        let file = artifact::read(&self.map)?;
        let map: &Map = file.table(&self.map)?;
        let columns = match &self.input {
            Some(path) => self.columns(&file, path, selection)?,
            None if *selection == Selection::default() => Columns::none(map.positions.rows()),
            None => return Err(invalid!("labels and other columns come with the input: name it with --input")),
        };
        if self.snapshots {
            return export::snapshots(map);
        }
        if let Some(path) = &self.anchors {
            return export::anchors(self.ancestor(&file, path)?.table(path)?, map, &columns);
        }
        let graph = self.graph.as_deref().map(|path| self.ancestor(&file, path)?.table(path).cloned()).transpose()?;
        export::select(map, &columns, graph.as_ref(), self.region.as_ref())
    }

    /// The vectors are compared too: a sorted or shuffled copy of the input would label every point wrongly.
    fn columns(&self, map: &Decoded, path: &Path, selection: &Selection) -> Result<Columns> {
        let input = input::open(path, selection, Path::new(""))?;
        let expected = map.meta.extent.input;
        let is_same =
            input.shape() == expected && map.meta.sources().get(VECTORS) == Some(&input.checked_hash()?.into());
        if !is_same {
            return Err(invalid!(
                "{} was made from {} × {} vectors other than those of {} ({}). Give the same input, --vectors and --labels",
                self.map.display(),
                expected.rows,
                expected.dimension,
                path.display(),
                input.describe().summary()
            ));
        }
        input.columns()
    }

    /// Reads an artifact that the map must descend from.
    fn ancestor(&self, map: &Decoded, path: &Path) -> Result<Decoded> {
        let file = artifact::read(path)?;
        map.check_made_from(&file, [&self.map, path]).map(|()| file)
    }
}

fn print(table: &RecordBatch, format: Format) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, Pipe(io::stdout()));
    export::write(table, format, &mut out)?;
    out.flush().map_err(|error| failed!("cannot write to standard output: {error}"))
}

/// A reader that has gone, such as `head`, ends the program without an error.
struct Pipe(io::Stdout);

fn end_if_gone(error: &io::Error) {
    if error.kind() == ErrorKind::BrokenPipe {
        crate::pipeline::interrupt::exit(0);
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect_err(end_if_gone)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().inspect_err(end_if_gone)
    }
}
