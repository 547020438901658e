//! Writes a result table.

use std::{io::Write, path::Path};

use arrow_array::RecordBatch;
use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};

use crate::error::{Result, failed, invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Parquet,
}

impl Format {
    /// The format that a file's extension stands for.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "parquet" | "pq" => Ok(Self::Parquet),
            _ => Err(invalid!("cannot tell the format of {}: end its name with .parquet", path.display())),
        }
    }
}

pub fn write(table: &RecordBatch, format: Format, out: impl Write + Send) -> Result<()> {
    match format {
        Format::Parquet => write_parquet(table, out).map_err(|error| failed!("cannot write the result: {error}")),
    }
}

fn write_parquet(table: &RecordBatch, out: impl Write + Send) -> parquet::errors::Result<()> {
    let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
    // Coordinates neither repeat nor compress.
    for field in table.schema_ref().fields().iter().filter(|field| field.data_type().is_floating()) {
        properties = properties
            .set_column_dictionary_enabled(field.name().as_str().into(), false)
            .set_column_compression(field.name().as_str().into(), Compression::UNCOMPRESSED);
    }
    let mut writer = ArrowWriter::try_new(out, table.schema(), Some(properties.build()))?;
    writer.write(table)?;
    writer.close().map(drop)
}
