//! Arrow IPC files, decoded in place.

use std::{fmt::Debug, sync::Arc};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::{
    Block, Field, Footer,
    convert::try_fb_to_schema,
    reader::{FileDecoder, read_footer_length},
    root_as_footer,
};
use arrow_schema::SchemaRef;

use super::damage::{check_nesting, damaged, too_deep};
use crate::error::{Error, Result};

/// Returns a file's schema and batches. The arrays share the file's memory unless it is compressed.
pub fn read(file: &Buffer) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let footer = footer(file)?;
    let schema = schema(footer.schema())?;
    let bytes_of = |block: &Block| {
        let length = block.bodyLength().saturating_add(block.metaDataLength().into());
        file.try_slice_with_length(block.offset() as usize, length as usize).map_err(|_| damaged("a batch is missing"))
    };
    let mut decoder = FileDecoder::new(schema.clone(), footer.version());
    for block in footer.dictionaries().iter().flatten() {
        decoder.read_dictionary(block, &bytes_of(block)?).map_err(damaged)?;
    }
    let mut batches = Vec::new();
    for block in footer.recordBatches().iter().flatten() {
        batches.extend(decoder.read_record_batch(block, &bytes_of(block)?).map_err(damaged)?);
    }
    Ok((schema, batches))
}

/// Finds and verifies the footer, which lists the file's messages. Only its length and the magic bytes follow it.
pub fn footer(file: &[u8]) -> Result<Footer<'_>> {
    let footer = file
        .split_last_chunk()
        .and_then(|(rest, &trailer)| Some(&rest[rest.len().checked_sub(read_footer_length(trailer).ok()?)?..]));
    root_as_footer(footer.ok_or_else(|| damaged("it has no footer"))?).map_err(malformed)
}

/// Converts a schema to Arrow's form, and refuses one that is missing, has the wrong byte order or nests too deeply.
pub fn schema(schema: Option<arrow_ipc::Schema>) -> Result<SchemaRef> {
    fn depth(field: Field) -> usize {
        1 + field.children().iter().flatten().map(depth).max().unwrap_or(0)
    }
    let schema = schema.filter(|schema| schema.endianness().equals_to_target_endianness());
    let schema = schema.ok_or_else(|| damaged("it has no little-endian schema"))?;
    schema.fields().iter().flatten().map(depth).try_for_each(check_nesting)?;
    try_fb_to_schema(schema).map(Arc::new).map_err(damaged)
}

/// Returns the error for metadata that the FlatBuffers verifier refused. The verifier gives up at 64 levels, which
/// bounds the recursion in [`schema`]. The fault is recognized by its debug text, because arrow-ipc does not export its
/// type.
pub fn malformed(fault: impl Debug) -> Error {
    if format!("{fault:?}") == "DepthLimitReached" { too_deep() } else { damaged("its metadata is malformed") }
}
