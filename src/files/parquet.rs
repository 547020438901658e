//! Parquet, encoded and decoded on all cores.

use std::io::Write;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::DataType;
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use parquet::{
    arrow::{
        ArrowWriter, ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder},
        arrow_writer::{ArrowColumnChunk, compute_leaves},
    },
    basic::Compression,
    errors::Result,
    file::properties::{EnabledStatistics, WriterProperties},
    schema::types::ColumnPath,
};
use rayon::prelude::*;

use super::waves::in_waves;

/// Fixed, so that the bytes do not depend on the number of threads.
const ROWS_PER_GROUP: usize = 1 << 17;
/// A page of floats then stays in the cache, and under the size at which the allocator maps fresh memory.
const ROWS_PER_PAGE: usize = 1 << 14;

/// The whole table, a column to a core.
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

pub fn write_parquet(table: &RecordBatch, out: impl Write + Send) -> Result<()> {
    let schema = table.schema();
    let (mut file, factory) =
        ArrowWriter::try_new(out, schema.clone(), Some(properties(table)))?.into_serialized_writer()?;
    let encode = |group: usize| -> Result<Vec<ArrowColumnChunk>> {
        let start = group * ROWS_PER_GROUP;
        let rows = table.slice(start, ROWS_PER_GROUP.min(table.num_rows() - start));
        let mut leaves = Vec::new();
        for (field, column) in schema.fields().iter().zip(rows.columns()) {
            leaves.extend(compute_leaves(field, column)?);
        }
        let writers = factory.create_column_writers(group)?.into_par_iter().zip(leaves);
        writers.map(|(mut writer, leaf)| writer.write(&leaf).and_then(|()| writer.close())).collect()
    };
    let append = |chunks: Vec<ArrowColumnChunk>| {
        let mut group = file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close().map(drop)
    };
    // Small waves reuse memory, which is dear to get anew.
    in_waves(0..table.num_rows().div_ceil(ROWS_PER_GROUP), rayon::current_num_threads().div_ceil(2), encode, append)?;
    file.close().map(drop)
}

/// Numbers are stored plain: coordinates neither repeat nor compress, and trying costs four times the time.
/// Nor are they in any order, so their ranges would let a reader skip nothing.
fn properties(table: &RecordBatch) -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_data_page_row_count_limit(ROWS_PER_PAGE);
    for field in table.schema().fields() {
        let repeats = matches!(field.data_type(), DataType::Dictionary(..));
        if repeats || !(field.data_type().is_numeric() || field.data_type().is_nested()) {
            let column = ColumnPath::from(field.name().as_str());
            properties = properties
                .set_column_dictionary_enabled(column.clone(), true)
                .set_column_compression(column, Compression::SNAPPY);
        }
    }
    properties.build()
}
