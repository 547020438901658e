//! Parquet, encoded on all cores.

use std::io::Write;

use arrow_array::RecordBatch;
use arrow_schema::DataType;
use parquet::{
    arrow::{
        ArrowWriter,
        arrow_writer::{ArrowColumnChunk, compute_leaves},
    },
    basic::Compression,
    errors::Result,
    file::properties::{EnabledStatistics, WriterProperties},
    schema::types::ColumnPath,
};
use rayon::prelude::*;

/// Fixed, so that the bytes do not depend on the number of threads.
const ROWS_PER_GROUP: usize = 1 << 17;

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
        let writers = factory.create_column_writers(group)?.into_iter().zip(leaves);
        writers.map(|(mut writer, leaf)| writer.write(&leaf).and_then(|()| writer.close())).collect()
    };
    // A wave at a time bounds the memory that encoded groups hold.
    let groups = Vec::from_iter(0..table.num_rows().div_ceil(ROWS_PER_GROUP));
    for wave in groups.chunks(rayon::current_num_threads()) {
        for chunks in wave.par_iter().map(|&group| encode(group)).collect::<Result<Vec<_>>>()? {
            let mut group = file.next_row_group()?;
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
            group.close()?;
        }
    }
    file.close().map(drop)
}

/// Numbers are stored plain: coordinates neither repeat nor compress, and trying costs four times the time.
fn properties(table: &RecordBatch) -> WriterProperties {
    let mut properties =
        WriterProperties::builder().set_dictionary_enabled(false).set_statistics_enabled(EnabledStatistics::Chunk);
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
