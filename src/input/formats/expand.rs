//! Compressed and re-encoded files, written out so that they can be read like any other.

use std::io::{Cursor, Read, Write};

use bytes::Bytes;
use tempfile::SpooledData;

use super::damaged;
use crate::{
    error::{Result, failed},
    input::limits,
    mapped::map_open_file,
};

/// More than this goes to an unnamed temporary file, whose pages the system can drop.
const IN_MEMORY: usize = 16 << 20;

/// The content of a gzip or zstd file, and any other file as it is.
pub fn decompressed(bytes: Bytes) -> Result<Bytes> {
    let file = Cursor::new(&bytes[..]);
    match bytes[..] {
        [0x1f, 0x8b, 8, ..] => {
            spool(flate2::bufread::MultiGzDecoder::new(file), |gzip| gzip.get_ref().position() as usize)
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            spool(zstd::Decoder::with_buffer(file).map_err(damaged)?, |zstd| zstd.get_ref().position() as usize)
        }
        _ => Ok(bytes),
    }
}

/// Reads `reader` to its end. `consumed` tells from how many stored bytes the output so far came.
pub fn spool<R: Read>(mut reader: R, consumed: impl Fn(&R) -> usize) -> Result<Bytes> {
    let no_room = |error| failed!("cannot unpack the input: {error}. Set TMPDIR to a folder with room for it");
    let mut out = tempfile::spooled_tempfile(IN_MEMORY);
    let (mut buffer, mut written) = (vec![0; 1 << 18], 0);
    while let count @ 1.. = reader.read(&mut buffer).map_err(damaged)? {
        written += count;
        limits::check_expansion(written, consumed(&reader))?;
        out.write_all(&buffer[..count]).map_err(no_room)?;
    }
    match out.into_inner() {
        SpooledData::InMemory(bytes) => Ok(bytes.into_inner().into()),
        SpooledData::OnDisk(file) => map_open_file(&file).map_err(no_room),
    }
}
