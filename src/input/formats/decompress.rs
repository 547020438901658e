//! Decompresses or re-encodes a file in full, so that it can then be read like any other.

use std::io::{self, Cursor, Read, Write};

use bytes::Bytes;
use tempfile::{SpooledData, SpooledTempFile};

use crate::{
    error::{Error, Result, failed},
    files::damaged,
    input::limits,
    mapped::map_open_file,
};

/// Larger output goes to an unnamed temporary file, whose pages the system can evict.
const MAX_BYTES_IN_MEMORY: usize = 16 << 20;

/// Returns the content of a gzip or zstd file, and any other file unchanged.
pub fn decompressed(bytes: Bytes, memory: usize) -> Result<Bytes> {
    let file = Cursor::new(&bytes[..]);
    match bytes[..] {
        [0x1f, 0x8b, 8, ..] => {
            spool(flate2::bufread::MultiGzDecoder::new(file), memory, |gzip| gzip.get_ref().position() as usize)
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            spool(zstd::Decoder::with_buffer(file).map_err(damaged)?, memory, |zstd| zstd.get_ref().position() as usize)
        }
        _ => Ok(bytes),
    }
}

/// Reads `reader` to its end. `consumed` returns how many stored bytes it has used so far, which bounds the output.
pub fn spool<R: Read>(mut reader: R, memory: usize, consumed: impl Fn(&R) -> usize) -> Result<Bytes> {
    let mut spool = Spool::new();
    let mut buffer = vec![0; 1 << 18];
    while let count @ 1.. = reader.read(&mut buffer).map_err(damaged)? {
        limits::check_unpacked(spool.written + count, consumed(&reader), memory)?;
        spool.write(&buffer[..count])?;
    }
    spool.finish()
}

/// A buffer that stays in memory while it is small, and moves to a temporary file when it grows large.
pub struct Spool {
    file: SpooledTempFile,
    pub written: usize,
}

impl Spool {
    pub fn new() -> Self {
        Self { file: tempfile::spooled_tempfile(MAX_BYTES_IN_MEMORY), written: 0 }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.written += bytes.len();
        self.file.write_all(bytes).map_err(no_room)
    }

    pub fn finish(self) -> Result<Bytes> {
        match self.file.into_inner() {
            SpooledData::InMemory(bytes) => Ok(bytes.into_inner().into()),
            SpooledData::OnDisk(file) => map_open_file(&file).map_err(no_room),
        }
    }
}

fn no_room(error: io::Error) -> Error {
    failed!("cannot unpack the input: {error}. Set TMPDIR to a folder with room for it")
}
