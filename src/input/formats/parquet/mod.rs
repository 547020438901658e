//! Parquet, whose parts are its row groups.

mod pages;
mod strips;

use std::iter::zip;

use arrow_array::ArrayRef;
use arrow_ipc::convert::try_schema_from_ipc_buffer;
use arrow_schema::{DataType::Timestamp, Fields, Schema};
use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use parquet::{
    arrow::{
        ARROW_SCHEMA_META_KEY, ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    },
    basic::Compression,
};
use rayon::prelude::*;

use super::columnar::{BatchSink, ColumnarFile, ColumnarFormat};
use crate::{
    error::{Result, invalid},
    files::{damaged, parquet_metadata},
    input::format_reader::FormatReader,
    vectors::Block,
};

struct ParquetFile {
    bytes: Bytes,
    metadata: ArrowReaderMetadata,
}

pub fn open(bytes: Bytes, memory: usize) -> Result<Box<dyn FormatReader>> {
    let metadata = with_time_zones(parquet_metadata(&bytes)?);
    let chunks = || metadata.metadata().row_groups().iter().flat_map(|group| group.columns());
    if chunks().any(|chunk| chunk.compression() == Compression::LZO) {
        return Err(invalid!(
            "it is compressed with LZO, which qvis lacks. Write it with Snappy, zstd, gzip, Brotli or LZ4"
        ));
    }
    ColumnarFile::open(ParquetFile { bytes, metadata }, memory)
}

/// Restores the time zones that the embedded Arrow schema records. pyarrow stores seconds as milliseconds, and the
/// decoder then ignores the recorded type together with its zone.
fn with_time_zones(metadata: ArrowReaderMetadata) -> ArrowReaderMetadata {
    let restored = || {
        let notes = metadata.metadata().file_metadata().key_value_metadata()?;
        let note = notes.iter().find(|note| note.key == ARROW_SCHEMA_META_KEY)?.value.as_ref()?;
        let noted = try_schema_from_ipc_buffer(&STANDARD.decode(note).ok()?).ok()?;
        let fields = zip(metadata.schema().fields(), noted.fields()).map(|(field, noted)| {
            match (field.data_type(), noted.data_type()) {
                (Timestamp(unit, _), Timestamp(_, zone)) => {
                    field.as_ref().clone().with_data_type(Timestamp(*unit, zone.clone())).into()
                }
                _ => field.clone(),
            }
        });
        let schema = Schema::new_with_metadata(Fields::from_iter(fields), metadata.schema().metadata().clone());
        ArrowReaderMetadata::try_new(metadata.metadata().clone(), ArrowReaderOptions::new().with_schema(schema.into()))
            .ok()
    };
    let has_zones = metadata.schema().fields().iter().any(|field| matches!(field.data_type(), Timestamp(_, Some(_))));
    has_zones.then(restored).flatten().unwrap_or(metadata)
}

impl ColumnarFormat for ParquetFile {
    const FORMAT: &str = "Parquet";

    fn unpacked_sizes(&self, part: usize) -> Vec<usize> {
        let mut sizes = vec![0usize; self.schema().fields().len()];
        for (leaf, chunk) in self.metadata.metadata().row_group(part).columns().iter().enumerate() {
            let size = &mut sizes[self.metadata.parquet_schema().get_column_root_idx(leaf)];
            *size = size.saturating_add(chunk.uncompressed_size() as usize);
        }
        sizes
    }

    fn streams(&self) -> bool {
        true
    }

    fn decodes(&self) -> bool {
        true
    }

    fn schema(&self) -> &Schema {
        self.metadata.schema()
    }

    fn part_rows(&self) -> Vec<usize> {
        self.metadata.metadata().row_groups().iter().map(|group| group.num_rows() as usize).collect()
    }

    fn read_uniform_lists(&self, part: usize, column: usize, width: usize) -> Option<Vec<Block>> {
        let schema = self.metadata.parquet_schema();
        let group = self.metadata.metadata().row_group(part);
        let leaf = (0..schema.num_columns()).find(|&leaf| schema.get_column_root_idx(leaf) == column)?;
        pages::PagedLists { file: &self.bytes, chunk: group.column(leaf), rows: group.num_rows() as usize, width }
            .blocks()
    }

    fn read_null_free_columns(&self, part: usize, columns: &[usize], step: usize, batch: usize) -> Option<Vec<Block>> {
        strips::blocks(columns, step, |strip, take| self.read(part, strip, batch, take))
    }

    /// Gives each core a share of the columns to decode.
    fn read(&self, part: usize, columns: &[usize], batch: usize, take: &mut BatchSink) -> Result<()> {
        // A projection comes back in the file's order.
        let mut sorted = columns.to_vec();
        sorted.sort_unstable();
        let places: Vec<_> = columns.iter().map(|column| sorted.partition_point(|other| other < column)).collect();
        let reader = |share: &[usize]| {
            ParquetRecordBatchReaderBuilder::new_with_metadata(self.bytes.clone(), self.metadata.clone())
                .with_row_groups(vec![part])
                .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), share.iter().copied()))
                .with_batch_size(batch)
                .build()
        };
        let shares = sorted.chunks(columns.len().div_ceil(rayon::current_num_threads()));
        let mut readers = shares.map(reader).collect::<Result<Vec<_>, _>>().map_err(damaged)?;
        while let Some(batches) = readers.par_iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>() {
            let batches = batches.into_iter().collect::<Result<Vec<_>, _>>().map_err(damaged)?;
            if batches.iter().any(|batch| batch.num_rows() != batches[0].num_rows()) {
                return Err(damaged("its columns differ in length"));
            }
            let arrays: Vec<&ArrayRef> = batches.iter().flat_map(|batch| batch.columns()).collect();
            if !take(places.iter().map(|&place| arrays[place].clone()).collect())? {
                break;
            }
        }
        Ok(())
    }
}
