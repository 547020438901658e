//! Tells a file's format from its name and its first bytes.

use std::path::{Path, PathBuf};

use super::{
    hdf5,
    unsupported::{FCS, OLD_MATLAB, PICKLE, SPARSE},
};
use crate::{
    error::{Result, invalid},
    vectors::Element,
};

#[derive(Clone, Copy, PartialEq)]
pub enum InputFormat {
    Npy,
    Zip,
    Parquet,
    Ipc,
    Safetensors,
    Hdf5,
    /// This covers fvecs, ivecs and bvecs.
    Vecs(Element),
    /// This covers fbin, f16bin, ibin, u8bin and i8bin.
    Bin(Element),
    Text,
    /// qvis recognises the format but does not read it. The text gives the reason and the remedy.
    Unsupported(&'static str),
}

impl InputFormat {
    /// Returns the format that an extension stands for.
    pub fn named(extension: &str) -> Option<Self> {
        Some(match extension {
            "npy" => Self::Npy,
            "npz" => Self::Zip,
            "parquet" | "pq" => Self::Parquet,
            "arrow" | "arrows" | "feather" | "ipc" => Self::Ipc,
            "safetensors" => Self::Safetensors,
            "h5ad" | "h5" | "hdf5" | "hdf" | "loom" | "mat" => Self::Hdf5,
            "fvecs" => Self::Vecs(Element::F32),
            "ivecs" => Self::Vecs(Element::I32),
            "bvecs" => Self::Vecs(Element::U8),
            "fbin" => Self::Bin(Element::F32),
            "f16bin" => Self::Bin(Element::F16),
            "ibin" => Self::Bin(Element::I32),
            "u8bin" => Self::Bin(Element::U8),
            "i8bin" => Self::Bin(Element::I8),
            "csv" | "tsv" | "jsonl" | "ndjson" | "vec" => Self::Text,
            "pkl" | "pickle" | "pt" | "pth" | "joblib" => Self::Unsupported(PICKLE),
            _ => return None,
        })
    }

    /// Detects a file's format. One that has no signature is known by its extension, and the others by their first
    /// bytes.
    pub fn of(extension: &str, bytes: &[u8]) -> Self {
        let named = Self::named(extension);
        match (named, bytes) {
            _ if bytes.starts_with(b"version https://git-lfs") => {
                Self::Unsupported("is a Git LFS pointer, not the data. Fetch the data with `git lfs pull`")
            }
            (Some(format @ (Self::Vecs(_) | Self::Bin(_) | Self::Safetensors | Self::Unsupported(_))), _) => format,
            (_, [0x93, b'N', b'U', b'M', b'P', b'Y', ..]) => Self::Npy,
            (_, [b'P', b'K', 3, 4, ..]) => Self::Zip,
            (_, [b'P', b'A', b'R', b'1', 0x15, ..]) => Self::Parquet,
            (_, [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..]) => Self::Ipc,
            (_, [b'P', b'A', b'R', b'E', ..]) if bytes.ends_with(b"PARE") => {
                Self::Unsupported("is encrypted Parquet, which qvis does not read. Write it without encryption")
            }
            _ if hdf5::has_signature(bytes) => Self::Hdf5,
            _ if bytes.starts_with(b"MATLAB 5.0 MAT-file") => Self::Unsupported(OLD_MATLAB),
            _ if bytes.starts_with(b"FEA1") && bytes.ends_with(b"FEA1") => Self::Unsupported(
                "is Feather of version 1, which qvis does not read. Write it again with a newer Arrow",
            ),
            (_, [b'F', b'C', b'S', b'1'..=b'4', b'.', ..]) => Self::Unsupported(FCS),
            _ if bytes.starts_with(b"%%MatrixMarket") => Self::Unsupported(SPARSE),
            _ => named.unwrap_or(Self::Text),
        }
    }
}

/// Returns the extension in lower case, and whether that of a compressor, such as `.gz`, was removed to find it.
pub fn extension(path: &Path) -> (String, bool) {
    let last = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match last(path).as_str() {
        "gz" | "gzip" | "zst" => (last(&path.with_extension("")), true),
        other => (other.into(), false),
    }
}

/// How likely a file in a folder is to be data, from the least likely to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ShardRank {
    Unknown,
    OtherText,
    TextTable,
    Binary,
}

/// Splits the files of a folder into its shards and the others. The shards are the files of the highest rank, so a
/// README or a `state.json` beside binary files is not one of them. Fails if known formats of that rank are mixed.
pub fn partition_shards(files: Vec<PathBuf>) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let rank = |file: &Path| {
        let (extension, _) = extension(file);
        match InputFormat::named(&extension) {
            Some(InputFormat::Unsupported(_)) => ShardRank::Unknown,
            Some(InputFormat::Text) => ShardRank::TextTable,
            Some(_) => ShardRank::Binary,
            None if ["txt", "json"].contains(&extension.as_str()) => ShardRank::OtherText,
            None => ShardRank::Unknown,
        }
    };
    let extension_of = |file: &Path| extension(file).0;
    let Some((best, extension)) = files.iter().map(|file| (rank(file), extension_of(file))).max() else {
        return Ok((files, vec![]));
    };
    let (files, others): (Vec<_>, _) = files.into_iter().partition(|file| rank(file) == best);
    match files.iter().find(|file| extension_of(file) != extension) {
        Some(other) if best > ShardRank::Unknown => Err(invalid!(
            "{} lies among .{extension} files, so the shards could be either kind. Name them with a glob",
            other.display()
        )),
        _ => Ok((files, others)),
    }
}
