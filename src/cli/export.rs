//! `export`: a map with its input's labels and other columns.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{options::Invocation, summary};
use crate::{
    artifact::{self, Map},
    error::Result,
    export::{self, Format},
    files::{Output, Watched},
    input,
    pipeline::Report,
};

#[derive(Args)]
pub struct Export {
    /// The result of `qvis layout`
    map: PathBuf,
    /// The file that the map was made from
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// The result, in the format of its extension
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Export {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let selection = qvis.overrides.spec("export", |key| key.starts_with("input."))?.input.selection;
        let here = Path::new("");
        let inputs = Watched::new(
            [input::files(&self.input)?, input::side_files(&selection, here), vec![self.map.clone()]].concat(),
        )?;
        let (output, format) = (Output::new(&self.output, &inputs)?, Format::of(&self.output)?);
        let columns = input::open(&self.input, &selection, here)?.columns()?;
        let table = export::join(artifact::read(&self.map)?.table::<Map>(&self.map)?, &columns)?;
        output.write(|out| export::write(&table, format, out))?;
        summary::show(qvis, &Report { stages: Vec::new(), results: vec![self.output] }, None)
    }
}
