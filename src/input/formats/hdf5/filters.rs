//! The compressors that HDF5 leaves to plugins. hdf5-reader has gzip and LZ4 itself.

use hdf5_reader::{FilterRegistry, error::Error};

use super::lzf;

/// These are the filter ids that the HDF Group has registered.
const LZF: u16 = 32000;
const BLOSC: u16 = 32001;
const ZSTD: u16 = 32015;

/// Returns the filters. Blosc and zstd fail on a chunk that would decompress to more than `limit` bytes.
pub fn registry(limit: usize) -> FilterRegistry {
    type Decoder = fn(&[u8], usize) -> Option<Vec<u8>>;
    let decoders: [(u16, &str, Decoder); 3] =
        [(LZF, "LZF", |data, _| lzf::decompress(data)), (BLOSC, "Blosc", blosc), (ZSTD, "zstd", zstd)];
    let mut filters = FilterRegistry::new();
    for (id, name, decode) in decoders {
        let filter = move |_: &_, data: &[u8], _| {
            decode(data, limit).ok_or_else(|| Error::FilterError(format!("bad {name} data")))
        };
        filters.register(id, Box::new(filter));
    }
    filters
}

fn zstd(data: &[u8], limit: usize) -> Option<Vec<u8>> {
    let size = zstd::zstd_safe::get_frame_content_size(data).ok()??;
    zstd::bulk::decompress(data, (size as usize).min(limit)).ok()
}

fn blosc(data: &[u8], limit: usize) -> Option<Vec<u8>> {
    let mut size = 0;
    // SAFETY: the function reads at most the given length, and writes one integer.
    if unsafe { blosc_src::blosc_cbuffer_validate(data.as_ptr().cast(), data.len(), &mut size) } != 0 || size > limit {
        return None;
    }
    let mut out = vec![0u8; size];
    // SAFETY: Blosc promises that a validated buffer is safe to unpack, and it writes at most the given size.
    let written = unsafe { blosc_src::blosc_decompress_ctx(data.as_ptr().cast(), out.as_mut_ptr().cast(), size, 1) };
    (usize::try_from(written) == Ok(size)).then_some(out)
}
