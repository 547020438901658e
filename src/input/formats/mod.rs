//! The readers, and the choice among them.

mod arrays;
mod arrow_rows;
mod columnar;
mod decompress;
mod detect;
mod hdf5;
mod ipc;
mod npy;
mod npz;
mod options;
mod parquet;
mod safetensors;
mod spark;
mod text;
mod unsupported;
mod vecs;

use std::path::Path;

use bytes::Bytes;

use self::detect::{InputFormat, extension};
pub use self::{
    detect::partition_shards,
    options::{ExpectedLabels, ReadOptions},
};
use super::format_reader::FormatReader;
use crate::{
    error::{Result, invalid},
    files::catch_decoder_panic,
};

/// Opens `bytes`, the content of the file at `path`, with the reader for its format.
pub fn open(path: &Path, mut bytes: Bytes, options: ReadOptions) -> Result<Box<dyn FormatReader>> {
    let (extension, compressed) = extension(path);
    // A file without a signature may begin with that of gzip by chance, so only its name can say it is compressed.
    let lacks_signature = matches!(
        InputFormat::named(&extension),
        Some(InputFormat::Vecs(_) | InputFormat::Bin(_) | InputFormat::Safetensors)
    );
    if compressed || !lacks_signature {
        bytes = decompress::decompressed(bytes, options.memory)?;
    }
    if bytes.is_empty() {
        // A text file without rows may be empty, but every other format has at least a header.
        return match InputFormat::of(&extension, &bytes) {
            InputFormat::Text => Ok(Box::new(arrays::NamedArrays::new("empty"))),
            _ => Err(invalid!(
                "it is empty, as a failed write leaves a file, and so has no rows. Write it again, or remove it"
            )),
        };
    }
    catch_decoder_panic(|| match InputFormat::of(&extension, &bytes) {
        InputFormat::Npy => npy::open(bytes, options),
        InputFormat::Zip => npz::open(bytes, options.memory),
        InputFormat::Parquet => parquet::open(bytes, options.memory),
        InputFormat::Ipc => ipc::open(bytes, options.memory),
        InputFormat::Safetensors => safetensors::open(bytes),
        InputFormat::Hdf5 => hdf5::open(bytes, options.memory),
        InputFormat::Vecs(element) => vecs::open_vecs(bytes, element, &extension, options),
        InputFormat::Bin(element) => vecs::open_bin(bytes, element, &extension, options),
        InputFormat::Text => text::open(bytes, &extension, options),
        InputFormat::Unsupported(reason) => Err(invalid!("it {reason}")),
    })
}
