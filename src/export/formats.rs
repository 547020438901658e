//! The file formats of a result table.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::Path,
};

use arrow_array::{RecordBatch, cast::AsArray, types::Float32Type};
use arrow_ipc::writer::FileWriter;
use npyz::WriterBuilder;

use super::text;
use crate::{
    artifact::AXES,
    error::{Result, failed, invalid},
    files::{Output, Sidecar, write_parquet, write_row_chunks},
};

/// A table can be written in these formats, of which npy and fvecs hold only the coordinates.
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
    /// Returns the format that a file's extension stands for.
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        clap::ValueEnum::from_str(&extension, true).map_err(|_| {
            invalid!(
                "cannot tell the format of {}: end it with .parquet, .arrow, .csv, .tsv, .npy or .fvecs",
                path.display()
            )
        })
    }

    /// Tells whether the format holds more than the coordinates.
    pub fn holds_columns(self) -> bool {
        !matches!(self, Self::Npy | Self::Fvecs)
    }

    /// Tells whether the format has room for metadata. If not, the metadata goes in a [`Sidecar`].
    pub fn holds_metadata(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow)
    }
}

/// Writes a result with its metadata. Returns notes for the user on the files that described the result it replaced.
pub fn save(table: &RecordBatch, format: Format, output: &Output) -> Result<Vec<String>> {
    output.write(|out| write(table, format, out))?;
    let mut metadata = BTreeMap::new();
    if !format.holds_metadata() {
        metadata.extend(table.schema_ref().metadata().iter().map(|(key, value)| (key.to_string(), value.to_string())));
    }
    Sidecar::update(output.path(), metadata, &[], output.inputs())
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

/// Writes each row as its dimension followed by its coordinates, all in four little-endian bytes.
fn write_fvecs(table: &RecordBatch, out: impl Write + Send) -> io::Result<()> {
    let axes = &coordinates(table);
    let row = |row: usize| [axes.len() as u32].into_iter().chain(axes.iter().map(move |axis| axis[row].to_bits()));
    write_row_chunks(out, table.num_rows(), |rows| {
        Ok(Vec::from_iter(rows.flat_map(row).map(u32::to_le_bytes)).into_flattened())
    })
}
