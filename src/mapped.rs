//! Files as bytes in memory.

use std::{fs::File, io::Read, path::Path};

use bytes::Bytes;

use crate::error::{IoContext, Result};

/// Maps a file, or reads it whole if it is a pipe. `Buffer::from` takes the result without a copy.
pub fn map_file(path: &Path) -> Result<Bytes> {
    let mut file = File::open(path).reading(path)?;
    if !file.metadata().reading(path)?.is_file() {
        let mut bytes = vec![];
        file.read_to_end(&mut bytes).reading(path)?;
        return Ok(bytes.into());
    }
    map_open_file(&file).reading(path)
}

pub fn map_open_file(file: &File) -> std::io::Result<Bytes> {
    // SAFETY: the mapping is read-only, and qvis never writes to a file that it has mapped. No
    // program can stop another from doing so; a run whose input changed publishes nothing.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(file) }?))
}
