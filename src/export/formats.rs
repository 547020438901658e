//! Writes a result table.

use std::{
    io::{
        Write, {self},
    },
    path::Path,
};

use arrow_array::{RecordBatch, cast::AsArray, types::Float32Type};
use arrow_ipc::writer::FileWriter;
use npyz::WriterBuilder;

use super::{AXES, text};
use crate::{
    error::{Result, failed, invalid},
    files::{Output, Sidecar, write_parquet, write_runs},
};

/// npy and fvecs hold the coordinates alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "pq")]
    Parquet,
    #[value(aliases = ["feather", "ipc"])]
    Arrow,
    Csv,
    Tsv,
    Npy,
    Fvecs,
}

impl Format {
    /// The format that a file's extension stands for.
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        clap::ValueEnum::from_str(&extension, true).map_err(|_| {
            invalid!(
                "cannot tell the format of {}: end it with .parquet, .arrow, .csv, .tsv, .npy or .fvecs",
                path.display()
            )
        })
    }

    /// Whether it holds more than the coordinates.
    pub fn holds_columns(self) -> bool {
        !matches!(self, Self::Npy | Self::Fvecs)
    }

    /// Whether a file of this format has room for metadata. For any other, that goes in a [`Sidecar`].
    pub fn holds_metadata(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow)
    }
}

/// Writes a result with its metadata, and returns what the user should know of the files that this makes stale.
pub fn save(table: &RecordBatch, format: Format, output: &Output) -> Result<Vec<String>> {
    output.write(|out| write(table, format, out))?;
    let metadata = table.schema_ref().metadata().iter().filter(|_| !format.holds_metadata());
    Sidecar::update(
        output.path(),
        metadata.map(|(key, value)| (key.to_string(), value.to_string())).collect(),
        &[],
        output.inputs(),
    )
}

pub fn write(table: &RecordBatch, format: Format, out: impl Write + Send) -> Result<()> {
    let written = match format {
        Format::Parquet => write_parquet(table, out).map_err(io::Error::other),
        Format::Arrow => write_arrow(table, out).map_err(io::Error::other),
        Format::Csv => text::write(table, ',', out),
        Format::Tsv => text::write(table, '\t', out),
        Format::Npy => write_npy(table, out),
        Format::Fvecs => write_fvecs(table, out),
    };
    written.map_err(|error| failed!("cannot write the result: {error}"))
}

fn write_arrow(table: &RecordBatch, out: impl Write) -> Result<(), arrow_schema::ArrowError> {
    let mut writer = FileWriter::try_new(out, table.schema_ref())?;
    writer.write(table)?;
    writer.finish()
}

fn coordinates(table: &RecordBatch) -> Vec<&[f32]> {
    AXES.iter()
        .filter_map(|&axis| Some(&table.column_by_name(axis)?.as_primitive::<Float32Type>().values()[..]))
        .collect()
}

fn write_npy(table: &RecordBatch, out: impl Write) -> io::Result<()> {
    let axes = coordinates(table);
    let shape = [table.num_rows() as u64, axes.len() as u64];
    let mut writer = npyz::WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    writer.extend((0..table.num_rows()).flat_map(|row| axes.iter().map(move |axis| axis[row])))?;
    writer.finish()
}

fn write_fvecs(table: &RecordBatch, out: impl Write + Send) -> io::Result<()> {
    let axes = &coordinates(table);
    let row = |row: usize| [axes.len() as u32].into_iter().chain(axes.iter().map(move |axis| axis[row].to_bits()));
    write_runs(out, table.num_rows(), |rows| {
        Ok(Vec::from_iter(rows.flat_map(row).map(u32::to_le_bytes)).into_flattened())
    })
}
