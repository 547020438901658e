//! Arrow IPC files (Feather) and streams, whose parts are their record batches.
//!
//! arrow-ipc decodes the messages, but this module locates them, because the readers of arrow-ipc can neither count a
//! stream's rows nor pick its columns without decoding all of it.

use std::{collections::HashMap, ops::Range, sync::Arc};

use arrow_array::ArrayRef;
use arrow_buffer::Buffer;
use arrow_ipc::{Message, reader};
use arrow_schema::{DataType, Schema, SchemaRef};
use bytes::Bytes;

use super::columnar::{BatchSink, ColumnarFile, ColumnarFormat};
use crate::{
    error::Result,
    files::{
        damaged,
        ipc::{footer, malformed, schema},
    },
    input::{budget::MemoryBudget, format_reader::FormatReader},
};

const MAGIC: &[u8] = b"ARROW1";
const CONTINUATION: u32 = u32::MAX;

struct IpcFile {
    schema: SchemaRef,
    batches: Vec<IpcBatch>,
    compressed: bool,
}

struct IpcBatch {
    frame: IpcFrame,
    rows: usize,
    /// These are the dictionaries in force for this batch, since a stream may replace one between batches.
    dictionaries: Arc<HashMap<i64, ArrayRef>>,
}

/// One encapsulated message: its FlatBuffers header and its body.
struct IpcFrame {
    header: Bytes,
    body: Buffer,
    /// The offset in the file just past the body.
    end: usize,
}

impl IpcFrame {
    /// Returns the frame that begins at the byte `at`, or `None` at the end of a stream.
    fn at(bytes: &Bytes, mut at: usize) -> Result<Option<Self>> {
        if at == bytes.len() {
            return Ok(None);
        }
        let mut take = |count: usize| -> Result<Bytes> {
            let end = at
                .checked_add(count)
                .filter(|&end| end <= bytes.len())
                .ok_or_else(|| damaged("a message is cut short"))?;
            let taken = bytes.slice(at..end);
            at = end;
            Ok(taken)
        };
        // Since Arrow 0.15, a continuation marker comes before the length of the header.
        let mut length: u32 = bytemuck::pod_read_unaligned(&take(4)?);
        if length == CONTINUATION {
            length = bytemuck::pod_read_unaligned(&take(4)?);
        }
        if length == 0 {
            return Ok(None);
        }
        let header = take(length as usize)?;
        let body = take(message(&header)?.bodyLength() as usize)?.into();
        Ok(Some(Self { header, body, end: at }))
    }

    /// Returns the bytes that some of a batch's `buffers` decompress to. A compressed buffer begins with its
    /// uncompressed size, or with -1 if it was stored as it is.
    fn unpacked_size(&self, batch: arrow_ipc::RecordBatch, buffers: Range<usize>) -> usize {
        let size = |buffer: &arrow_ipc::Buffer| {
            let prefix = self.body.get(buffer.offset() as usize..).and_then(<[u8]>::first_chunk);
            prefix.filter(|_| buffer.length() > 0).map_or(0, |&size| i64::from_le_bytes(size).max(0) as usize)
        };
        let Some(all) = batch.buffers().filter(|_| batch.compression().is_some()) else { return 0 };
        (buffers.start..buffers.end.min(all.len())).map(|at| size(all.get(at))).fold(0, usize::saturating_add)
    }
}

/// Returns how many of a batch's buffers belong to a column of this type. Each column of views takes its number of data
/// buffers from `variadic`.
fn buffer_count(data_type: &DataType, variadic: &mut dyn Iterator<Item = i64>) -> usize {
    let layout = arrow_data::layout(data_type);
    let extra = if layout.variadic { variadic.next().unwrap_or(0) as usize } else { 0 };
    let children = match data_type {
        DataType::Dictionary(..) => vec![],
        _ => crate::files::child_fields(data_type),
    };
    let own = layout.buffers.len() + usize::from(layout.can_contain_null_mask);
    children
        .iter()
        .map(|child| buffer_count(child.data_type(), variadic))
        .fold(own.saturating_add(extra), usize::saturating_add)
}

fn message(header: &[u8]) -> Result<Message<'_>> {
    arrow_ipc::root_as_message(header).map_err(malformed)
}

pub fn open(bytes: Bytes, memory: usize) -> Result<Box<dyn FormatReader>> {
    let (schema, frames) = if bytes.starts_with(MAGIC) { file_frames(&bytes)? } else { stream_frames(&bytes)? };
    let mut ipc = IpcFile { schema, batches: vec![], compressed: false };
    let mut dictionaries = Arc::default();
    let budget = MemoryBudget::for_columns(memory);
    for frame in frames {
        let message = message(&frame.header)?;
        if let Some(dictionary) = message.header_as_dictionary_batch() {
            budget.take(dictionary.data().map_or(0, |data| frame.unpacked_size(data, 0..usize::MAX)))?;
            let known = Arc::make_mut(&mut dictionaries);
            reader::read_dictionary(&frame.body, dictionary, &ipc.schema, known, &message.version())
                .map_err(damaged)?;
        } else if let Some(batch) = message.header_as_record_batch() {
            ipc.compressed |= batch.compression().is_some();
            ipc.batches.push(IpcBatch { rows: batch.length() as usize, frame, dictionaries: dictionaries.clone() });
        }
    }
    ColumnarFile::open(ipc, memory)
}

fn file_frames(bytes: &Bytes) -> Result<(SchemaRef, Vec<IpcFrame>)> {
    let footer = footer(bytes)?;
    let blocks = [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten();
    let frames =
        blocks.map(|block| IpcFrame::at(bytes, block.offset() as usize)?.ok_or_else(|| damaged("a batch is missing")));
    Ok((schema(footer.schema())?, frames.collect::<Result<_>>()?))
}

fn stream_frames(bytes: &Bytes) -> Result<(SchemaRef, Vec<IpcFrame>)> {
    let mut frames: Vec<IpcFrame> = vec![];
    while let Some(frame) = IpcFrame::at(bytes, frames.last().map_or(0, |last| last.end))? {
        frames.push(frame);
    }
    let first = frames.first().map(|first| message(&first.header)).transpose()?;
    Ok((schema(first.and_then(|first| first.header_as_schema()))?, frames))
}

impl ColumnarFormat for IpcFile {
    const FORMAT: &str = "Arrow";

    fn unpacked_sizes(&self, part: usize) -> Vec<usize> {
        let frame = &self.batches[part].frame;
        let Some(batch) = message(&frame.header).ok().and_then(|message| message.header_as_record_batch()) else {
            return vec![0; self.schema.fields().len()];
        };
        let mut variadic = batch.variadicBufferCounts().into_iter().flatten();
        let mut first = 0usize;
        let size = |field: &arrow_schema::FieldRef| {
            let end = first.saturating_add(buffer_count(field.data_type(), &mut variadic));
            let buffers = first..end;
            first = end;
            frame.unpacked_size(batch, buffers)
        };
        self.schema.fields().iter().map(size).collect()
    }

    fn decodes(&self) -> bool {
        self.compressed
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn part_rows(&self) -> Vec<usize> {
        self.batches.iter().map(|batch| batch.rows).collect()
    }

    fn read(&self, part: usize, columns: &[usize], _batch: usize, take: &mut BatchSink) -> Result<()> {
        let IpcBatch { frame, dictionaries, .. } = &self.batches[part];
        let message = message(&frame.header)?;
        let batch = message.header_as_record_batch().expect("only record batches are parts");
        let schema = self.schema.clone();
        let version = message.version();
        let batch = reader::read_record_batch(&frame.body, batch, schema, dictionaries, Some(columns), &version);
        take(batch.map_err(damaged)?.columns().to_vec()).map(drop)
    }
}
