//! The readers, and the choice among them.

mod arrays;
mod expand;
mod hdf5;
mod ipc;
mod npy;
mod npz;
mod parquet;
mod rows;
mod safetensors;
mod spark;
mod table;
mod text;
mod vecs;

use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::source::FormatReader;
use crate::{
    error::{Result, invalid},
    files::{damaged, guarded},
    vectors::Element,
};

const SPARSE: &str = "is a sparse matrix, which qvis does not read. Reduce it to 50 or so dense columns first, \
                      as scanpy.pp.pca and scikit-learn's TruncatedSVD do";
const FCS: &str = "is an FCS file, which qvis does not read. Export its compensated events as CSV or Parquet, \
                   as FlowJo, flowCore and FlowKit can";
const OLD_MATLAB: &str = "is a MATLAB file of a version before 7.3, which qvis does not read. Save it with \
                          save(name, '-v7.3'), or as CSV with writematrix";
const PICKLE: &str = "holds pickled Python objects, which cannot be read safely. Save vectors with \
                      numpy.save(path, numpy.stack(rows).astype('float32')), and labels after astype(str)";

/// What a reader needs to know beyond the file.
#[derive(Clone, Copy)]
pub struct Hints {
    /// Set for a file of labels.
    pub labels: Option<ExpectedLabels>,
    /// Whether a text file has a header, if the user said.
    pub header: Option<bool>,
    /// The most memory that opening the file may take.
    pub memory: usize,
}

impl Hints {
    pub fn new(memory: usize) -> Self {
        Self { labels: None, header: None, memory }
    }
}

#[derive(Clone, Copy)]
pub struct ExpectedLabels {
    /// The rows that are to be labelled.
    pub rows: usize,
    /// The rows of the table that they are a subset of, which the labels may describe instead.
    pub or_rows: Option<usize>,
    /// False if empty rows were passed over, which the labels may count.
    pub is_certain: bool,
    /// Whether the user named one of the file's columns.
    pub has_columns: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum InputFormat {
    Npy,
    Zip,
    Parquet,
    Ipc,
    Safetensors,
    Hdf5,
    Vecs(Element),
    Bin(Element),
    Text,
    Refused(&'static str),
}

impl InputFormat {
    fn named(extension: &str) -> Option<Self> {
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
            "pkl" | "pickle" | "pt" | "pth" | "joblib" => Self::Refused(PICKLE),
            _ => return None,
        })
    }

    /// Formats without a signature go by their extension, and the others by their first bytes.
    fn of(extension: &str, bytes: &[u8]) -> Self {
        let named = Self::named(extension);
        match (named, bytes) {
            _ if bytes.starts_with(b"version https://git-lfs") => {
                Self::Refused("is a Git LFS pointer, not the data. Fetch the data with `git lfs pull`")
            }
            (Some(format @ (Self::Vecs(_) | Self::Bin(_) | Self::Safetensors | Self::Refused(_))), _) => format,
            (_, [0x93, b'N', b'U', b'M', b'P', b'Y', ..]) => Self::Npy,
            (_, [b'P', b'K', 3, 4, ..]) => Self::Zip,
            (_, [b'P', b'A', b'R', b'1', 0x15, ..]) => Self::Parquet,
            (_, [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..]) => Self::Ipc,
            (_, [b'P', b'A', b'R', b'E', ..]) if bytes.ends_with(b"PARE") => {
                Self::Refused("is encrypted Parquet, which qvis does not read. Write it without encryption")
            }
            _ if hdf5::has_signature(bytes) => Self::Hdf5,
            _ if bytes.starts_with(b"MATLAB 5.0 MAT-file") => Self::Refused(OLD_MATLAB),
            _ if bytes.starts_with(b"FEA1") && bytes.ends_with(b"FEA1") => {
                Self::Refused("is Feather of version 1, which qvis does not read. Write it again with a newer Arrow")
            }
            (_, [b'F', b'C', b'S', b'1'..=b'4', b'.', ..]) => Self::Refused(FCS),
            _ if bytes.starts_with(b"%%MatrixMarket") => Self::Refused(SPARSE),
            _ => named.unwrap_or(Self::Text),
        }
    }
}

pub fn open(path: &Path, mut bytes: Bytes, hints: Hints) -> Result<Box<dyn FormatReader>> {
    let (extension, compressed) = extension(path);
    let unsigned = matches!(
        InputFormat::named(&extension),
        Some(InputFormat::Vecs(_) | InputFormat::Bin(_) | InputFormat::Safetensors)
    );
    if compressed || !unsigned {
        bytes = expand::decompressed(bytes, hints.memory)?;
    }
    if bytes.is_empty() {
        // A text without rows is written so, but every other format has a header.
        return match InputFormat::of(&extension, &bytes) {
            InputFormat::Text => Ok(Box::new(arrays::Arrays::new("empty"))),
            _ => Err(invalid!(
                "it is empty, as a failed write leaves a file, and so has no rows. Write it again, or remove it"
            )),
        };
    }
    guarded(|| match InputFormat::of(&extension, &bytes) {
        InputFormat::Npy => npy::open(bytes, hints),
        InputFormat::Zip => npz::open(bytes, hints.memory),
        InputFormat::Parquet => parquet::open(bytes, hints.memory),
        InputFormat::Ipc => ipc::open(bytes, hints.memory),
        InputFormat::Safetensors => safetensors::open(bytes),
        InputFormat::Hdf5 => hdf5::open(bytes, hints.memory),
        InputFormat::Vecs(element) => vecs::open_vecs(bytes, element, &extension, hints),
        InputFormat::Bin(element) => vecs::open_bin(bytes, element, &extension, hints),
        InputFormat::Text => text::open(bytes, &extension, hints),
        InputFormat::Refused(reason) => Err(invalid!("it {reason}")),
    })
}

/// The extension in lower case, less that of a compressor, and whether there was such a one.
fn extension(path: &Path) -> (String, bool) {
    let last = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match last(path).as_str() {
        "gz" | "gzip" | "zst" => (last(&path.with_extension("")), true),
        other => (other.into(), false),
    }
}

/// The files of a folder that are its shards, and the others. Binary data outranks tables in text, which outrank
/// other text: a README or a `state.json` beside the shards is not one of them.
pub fn shards(files: Vec<PathBuf>) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let rank = |file: &Path| {
        let (extension, _) = extension(file);
        let rank = match InputFormat::named(&extension) {
            Some(InputFormat::Refused(_)) => 0,
            Some(InputFormat::Text) => 2,
            Some(_) => 3,
            None => usize::from(["txt", "json"].contains(&extension.as_str())),
        };
        (rank, extension)
    };
    let Some((best, extension)) = files.iter().map(|file| rank(file)).max() else { return Ok((files, vec![])) };
    let (files, others): (Vec<_>, _) = files.into_iter().partition(|file| rank(file).0 == best);
    match files.iter().find(|file| rank(file).1 != extension) {
        Some(other) if best > 0 => Err(invalid!(
            "{} lies among .{extension} files, so the shards could be either kind. Name them with a glob",
            other.display()
        )),
        _ => Ok((files, others)),
    }
}
