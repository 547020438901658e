//! NumPy's npz files, which are zip archives of npy files.

use std::io::Cursor;

use bytes::Bytes;
use rayon::prelude::*;
use zip::{CompressionMethod, ZipArchive};

use super::{arrays::NamedArrays, decompress, npy::ArrayHeader, unsupported::SPARSE};
use crate::{
    error::{Result, invalid},
    files::damaged,
    input::{format_reader::FormatReader, limits},
};

pub fn open(bytes: Bytes, memory: usize) -> Result<Box<dyn FormatReader>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes.clone())).map_err(damaged)?;
    // `scipy.sparse.save_npz` writes arrays of these names.
    let has = |name| archive.index_for_name(name).is_some();
    if has("format.npy") && has("shape.npy") && has("data.npy") {
        return Err(invalid!("it {SPARSE}"));
    }
    let mut arrays = NamedArrays::new("npz");
    let shared = archive.clone();
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(damaged)?;
        let Some(name) = member.name().map_err(damaged)?.strip_suffix(".npy").map(String::from) else { continue };
        let size = member.size() as usize;
        let stored = (member.compressed_size() as usize).min(bytes.len());
        let header = ArrayHeader::read(&mut member, size).map_err(|error| invalid!("in `{name}`, {error}"))?;
        // A member that is stored uncompressed is read in place, from this offset.
        let start = member.data_start().filter(|_| member.compression() == CompressionMethod::Stored);
        let checksum = member.crc32();
        let (bytes, archive) = (bytes.clone(), shared.clone());
        header.add_to(&mut arrays, &name, move || {
            let file = match start {
                Some(start) => {
                    checked(bytes.slice(start as usize..).split_to(stored.min(bytes.len() - start as usize)), checksum)?
                }
                None => {
                    limits::check_unpacked(size, stored, memory)?;
                    decompress::spool(archive.clone().by_index(index).map_err(damaged)?, memory, |_| stored)?
                }
            };
            limits::check_size(&[size], file.len()).map(|()| file)
        });
    }
    if arrays.entries().is_empty() {
        return Err(invalid!("it is a zip archive without NumPy arrays. Unpack it, or save a spreadsheet as CSV"));
    }
    Ok(Box::new(arrays))
}

/// Returns a member that is read in place, and fails unless its CRC-32 is the `expected` one.
fn checked(member: Bytes, expected: u32) -> Result<Bytes> {
    let part = |bytes| {
        let mut sum = crc32fast::Hasher::new();
        sum.update(bytes);
        sum
    };
    let sum = member.par_chunks(1 << 22).map(part).reduce(crc32fast::Hasher::new, |mut sum, later| {
        sum.combine(&later);
        sum
    });
    if sum.finalize() == expected { Ok(member) } else { Err(damaged("an array does not match its checksum")) }
}
