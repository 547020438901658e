//! Arrow IPC files (Feather) and streams, whose parts are their record batches.
//!
//! arrow-ipc decodes the messages. They are found here, because its readers can neither count a
//! stream's rows nor pick its columns without decoding all of it.

use std::{collections::HashMap, sync::Arc};

use arrow_array::ArrayRef;
use arrow_buffer::Buffer;
use arrow_ipc::{Message, reader};
use arrow_schema::{Schema, SchemaRef};
use bytes::Bytes;

use super::{
    damaged,
    table::{Parts, Table, Take},
};
use crate::{
    error::Result,
    files::ipc::{footer, malformed, schema},
    input::{limits, source::Source},
};

const MAGIC: &[u8] = b"ARROW1";
const CONTINUATION: u32 = u32::MAX;

struct Ipc {
    size: usize,
    schema: SchemaRef,
    batches: Vec<Batch>,
    compressed: bool,
}

struct Batch {
    frame: Frame,
    rows: usize,
    /// A stream may replace a dictionary between batches.
    dictionaries: Arc<HashMap<i64, ArrayRef>>,
}

/// A message and its body.
struct Frame {
    header: Bytes,
    body: Buffer,
    end: usize,
}

impl Frame {
    /// `None` at the end of a stream.
    fn at(bytes: &Bytes, mut at: usize) -> Result<Option<Self>> {
        if at == bytes.len() {
            return Ok(None);
        }
        let mut take = |count: usize| -> Result<Bytes> {
            let end = at
                .checked_add(count)
                .filter(|&end| end <= bytes.len())
                .ok_or_else(|| damaged("a message is cut short"))?;
            Ok(bytes.slice(std::mem::replace(&mut at, end)..end))
        };
        let mut length = CONTINUATION;
        for _ in 0..2 {
            if length == CONTINUATION {
                length = bytemuck::pod_read_unaligned(&take(4)?);
            }
        }
        if length == 0 {
            return Ok(None);
        }
        let header = take(length as usize)?;
        let body = take(message(&header)?.bodyLength() as usize)?.into();
        Ok(Some(Self { header, body, end: at }))
    }

    /// A compressed buffer begins with its unpacked size, or with -1 if it was left as it is.
    fn unpacked_size(&self, buffer: &arrow_ipc::Buffer) -> usize {
        let prefix =
            self.body.get(buffer.offset() as usize..).and_then(<[u8]>::first_chunk).filter(|_| buffer.length() > 0);
        prefix.map_or(0, |&size| i64::from_le_bytes(size).max(0) as usize)
    }
}

fn message(header: &[u8]) -> Result<Message<'_>> {
    arrow_ipc::root_as_message(header).map_err(malformed)
}

pub fn open(bytes: Bytes) -> Result<Box<dyn Source>> {
    let (schema, frames) = if bytes.starts_with(MAGIC) { file_frames(&bytes)? } else { stream_frames(&bytes)? };
    let mut ipc = Ipc { size: bytes.len(), schema, batches: vec![], compressed: false };
    let (mut dictionaries, mut unpacked) = (Arc::default(), 0);
    for frame in frames {
        let message = message(&frame.header)?;
        let data = message.header_as_record_batch().or_else(|| message.header_as_dictionary_batch()?.data());
        if let Some(data) = data.filter(|data| data.compression().is_some()) {
            unpacked = data
                .buffers()
                .iter()
                .flatten()
                .map(|buffer| frame.unpacked_size(buffer))
                .fold(unpacked, usize::saturating_add);
            limits::check_expansion(unpacked, bytes.len())?;
        }
        if let Some(dictionary) = message.header_as_dictionary_batch() {
            let known = Arc::make_mut(&mut dictionaries);
            reader::read_dictionary(&frame.body, dictionary, &ipc.schema, known, &message.version())
                .map_err(damaged)?;
        } else if let Some(batch) = message.header_as_record_batch() {
            ipc.compressed |= batch.compression().is_some();
            ipc.batches.push(Batch { rows: batch.length() as usize, frame, dictionaries: dictionaries.clone() });
        }
    }
    Table::open(ipc)
}

fn file_frames(bytes: &Bytes) -> Result<(SchemaRef, Vec<Frame>)> {
    let footer = footer(bytes)?;
    let blocks = [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten();
    let frames =
        blocks.map(|block| Frame::at(bytes, block.offset() as usize)?.ok_or_else(|| damaged("a batch is missing")));
    Ok((schema(footer.schema())?, frames.collect::<Result<_>>()?))
}

fn stream_frames(bytes: &Bytes) -> Result<(SchemaRef, Vec<Frame>)> {
    let mut frames: Vec<Frame> = vec![];
    while let Some(frame) = Frame::at(bytes, frames.last().map_or(0, |last| last.end))? {
        frames.push(frame);
    }
    let first = frames.first().map(|first| message(&first.header)).transpose()?;
    Ok((schema(first.and_then(|first| first.header_as_schema()))?, frames))
}

impl Parts for Ipc {
    const FORMAT: &str = "Arrow";

    fn size(&self) -> usize {
        self.size
    }

    fn decodes(&self) -> bool {
        self.compressed
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn parts(&self) -> Vec<usize> {
        self.batches.iter().map(|batch| batch.rows).collect()
    }

    fn read(&self, part: usize, columns: &[usize], _batch: usize, take: &mut Take) -> Result<()> {
        let Batch { frame, dictionaries, .. } = &self.batches[part];
        let message = message(&frame.header)?;
        let batch = message.header_as_record_batch().expect("only record batches are parts");
        let (schema, version) = (self.schema.clone(), message.version());
        let batch = reader::read_record_batch(&frame.body, batch, schema, dictionaries, Some(columns), &version);
        take(batch.map_err(damaged)?.columns().to_vec()).map(drop)
    }
}
