//! `place`: new rows on a finished map.

use std::path::PathBuf;

use clap::Args;

use super::{map_source::MapSource, options::Invocation, summary};
use crate::{commands, error::Result, input::Selection};

#[derive(Args)]
pub struct Place {
    /// The new rows: a file of vectors, a folder of shards or a glob
    new: PathBuf,
    #[command(flatten)]
    source: MapSource,
    /// The result of `qvis quantize`. Without it the centers are found again
    #[arg(long, value_name = "FILE", conflicts_with = "pipeline")]
    centers: Option<PathBuf>,
    /// The finished map. Default: the pipeline's
    #[arg(long, value_name = "FILE", required_unless_present = "pipeline")]
    map: Option<PathBuf>,
    /// The new rows' places with their other columns, in the format of its extension
    #[arg(short, long, value_name = "FILE", default_value = "placed.parquet")]
    output: PathBuf,
    /// The new rows' column or array of vectors, or their columns in order. Default: as in the mapped input
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    vectors: Option<Vec<String>>,
    /// The new rows' column of ids, by which a file of labels is joined to them
    #[arg(long, value_name = "NAME")]
    id: Option<String>,
    /// The new rows' labels: a column or array, a file, or FILE:COLUMN
    #[arg(long, value_name = "NAME")]
    labels: Option<String>,
    /// The new rows' columns to copy to the result. Default: all that hold no vectors
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    carry: Option<Vec<String>>,
}

impl Place {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let mut origin = self.source.origin(qvis, "place", self.map)?;
        origin.centers = self.centers.or(origin.centers);
        let selection =
            Selection { vectors: self.vectors, id: self.id, labels: self.labels, carry: self.carry, header: None };
        summary::show(qvis, &commands::place(&qvis.engine, &origin, &self.new, selection, &self.output)?, None)
    }
}
