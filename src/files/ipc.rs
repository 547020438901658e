//! Arrow IPC files, decoded in place.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::{
    Block,
    convert::try_fb_to_schema,
    reader::{FileDecoder, read_footer_length},
    root_as_footer,
};
use arrow_schema::{ArrowError, SchemaRef};

/// The file's batches, whose arrays share its memory unless it is compressed.
pub fn read_ipc(file: &Buffer) -> Result<(SchemaRef, Vec<RecordBatch>), ArrowError> {
    let truncated = || ArrowError::IpcError("the file is truncated".into());
    let (body, &trailer) = file.split_last_chunk().ok_or_else(truncated)?;
    let footer_length = read_footer_length(trailer).map_err(|_| truncated())?;
    let footer = &body[body.len().checked_sub(footer_length).ok_or_else(truncated)?..];
    let footer = root_as_footer(footer).map_err(|error| ArrowError::IpcError(error.to_string()))?;
    let schema = Arc::new(try_fb_to_schema(footer.schema().ok_or_else(truncated)?)?);

    let bytes_of = |block: &Block| {
        let length = block.bodyLength().saturating_add(block.metaDataLength().into());
        file.try_slice_with_length(block.offset() as usize, length as usize).map_err(|_| truncated())
    };
    let mut decoder = FileDecoder::new(schema.clone(), footer.version());
    for block in footer.dictionaries().iter().flatten() {
        decoder.read_dictionary(block, &bytes_of(block)?)?;
    }
    let mut batches = Vec::new();
    for block in footer.recordBatches().iter().flatten() {
        batches.extend(decoder.read_record_batch(block, &bytes_of(block)?)?);
    }
    Ok((schema, batches))
}
