//! Parquet files, which are encoded and decoded on all cores.

use std::io::Write;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{DataType, Schema, TimeUnit};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use parquet::{
    arrow::{
        ArrowWriter, ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder},
        arrow_writer::{ArrowColumnChunk, compute_leaves},
    },
    basic::Compression,
    column::writer::ColumnCloseResult,
    errors::Result,
    file::properties::{EnabledStatistics, WriterProperties},
    schema::types::ColumnPath,
};
use rayon::prelude::*;

use super::{categories, map_leaf_types, parallel::encode_and_write};

/// The size of a row group is fixed, so that the bytes do not depend on the number of threads.
const ROWS_PER_GROUP: usize = 1 << 17;
/// A page of this many floats stays in the cache, and under the size at which the allocator maps fresh memory.
const ROWS_PER_PAGE: usize = 1 << 14;

/// Reads the whole table, and decodes its columns in parallel.
pub fn read_parquet(file: &Bytes, metadata: &ArrowReaderMetadata) -> Result<RecordBatch> {
    let column = |column: usize| {
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone())
            .with_projection(ProjectionMask::roots(metadata.parquet_schema(), [column]))
            .with_batch_size(1 << 26)
            .build()?;
        Ok(concat_batches(&reader.schema(), &reader.collect::<Result<Vec<_>, _>>()?)?.column(0).clone())
    };
    let columns = (0..metadata.schema().fields().len()).into_par_iter().map(column).collect::<Result<_>>()?;
    Ok(RecordBatch::try_new(metadata.schema().clone(), columns)?)
}

/// A column chunk is one row group's part of one leaf column.
enum EncodedChunk {
    /// The parquet crate encoded this chunk.
    Ordinary(Box<ArrowColumnChunk>),
    /// The module `categories` encoded this chunk.
    Categories(Bytes, Box<ColumnCloseResult>),
}

/// Writes a table, and encodes its row groups and columns in parallel.
pub fn write_parquet(table: &RecordBatch, out: impl Write + Send) -> Result<()> {
    let table = &with_parquet_times(table)?;
    let schema = table.schema();
    let (mut file, factory) =
        ArrowWriter::try_new(out, schema.clone(), Some(properties(table)))?.into_serialized_writer()?;
    let descriptors = file.schema_descr().columns().to_vec();
    let encode = |group: usize| -> Result<Vec<EncodedChunk>> {
        let start = group * ROWS_PER_GROUP;
        let rows = table.slice(start, ROWS_PER_GROUP.min(table.num_rows() - start));
        let mut leaves = Vec::new();
        for (field, column) in schema.fields().iter().zip(rows.columns()) {
            leaves.extend(compute_leaves(field, column)?.into_iter().map(|leaf| (leaf, column)));
        }
        let writers = (factory.create_column_writers(group)?, leaves, &descriptors).into_par_iter();
        let chunks = writers.map(|(mut writer, (leaf, column), descriptor)| {
            if categories::can_encode(column) {
                let (bytes, summary) = categories::encode(column, descriptor.clone())?;
                return Ok(EncodedChunk::Categories(bytes, summary.into()));
            }
            writer.write(&leaf)?;
            Ok(EncodedChunk::Ordinary(writer.close()?.into()))
        });
        chunks.collect()
    };
    let append = |chunks: Vec<EncodedChunk>| {
        let mut group = file.next_row_group()?;
        for chunk in chunks {
            match chunk {
                EncodedChunk::Ordinary(chunk) => chunk.append_to_row_group(&mut group)?,
                EncodedChunk::Categories(bytes, summary) => group.append_column(&bytes, *summary)?,
            }
        }
        group.close().map(drop)
    };
    // Small batches reuse the allocator's memory, which is faster than faulting in fresh pages.
    let batch_size = rayon::current_num_threads().div_ceil(2);
    encode_and_write(0..table.num_rows().div_ceil(ROWS_PER_GROUP), batch_size, encode, append)?;
    file.close().map(drop)
}

/// Casts times to units that Parquet has. It has no unit of seconds and no date in milliseconds, so such columns would
/// be read back as plain numbers.
fn with_parquet_times(table: &RecordBatch) -> Result<RecordBatch> {
    let storable = |leaf: &DataType| match leaf {
        DataType::Timestamp(TimeUnit::Second, zone) => DataType::Timestamp(TimeUnit::Millisecond, zone.clone()),
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::Date64 => DataType::Date32,
        other => other.clone(),
    };
    let mut fields = vec![];
    let mut columns = vec![];
    for (field, column) in table.schema_ref().fields().iter().zip(table.columns()) {
        let data_type = map_leaf_types(field.data_type(), storable);
        columns.push(if data_type == *field.data_type() {
            column.clone()
        } else {
            arrow_cast::cast(column, &data_type)?
        });
        fields.push(field.as_ref().clone().with_data_type(data_type));
    }
    Ok(RecordBatch::try_new(Schema::new_with_metadata(fields, table.schema_ref().metadata().clone()).into(), columns)?)
}

/// Chooses the encodings. Numbers are stored plain, because coordinates neither repeat nor compress, and trying takes
/// four times as long. They get no statistics either: they are in no order, so their ranges would let a reader skip
/// nothing.
fn properties(table: &RecordBatch) -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_data_page_row_count_limit(ROWS_PER_PAGE);
    // A file has an offset index for all of its columns or for none, and the chunks of categories have none.
    if table.columns().iter().any(categories::can_encode) {
        properties = properties.set_offset_index_disabled(true);
    }
    for field in table.schema().fields() {
        let is_dictionary = matches!(field.data_type(), DataType::Dictionary(..));
        if is_dictionary || !(field.data_type().is_numeric() || field.data_type().is_nested()) {
            let column = ColumnPath::from(field.name().as_str());
            properties = properties
                .set_column_dictionary_enabled(column.clone(), true)
                .set_column_compression(column, Compression::SNAPPY);
        }
    }
    properties.build()
}
