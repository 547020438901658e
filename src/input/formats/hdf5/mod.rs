//! HDF5 files: any with arrays in them, those of ann-benchmarks, and AnnData's h5ad.

mod anndata;
mod array;
mod lzf;

use std::{collections::HashSet, sync::Arc};

use bytes::Bytes;
use hdf5_reader::{FilterRegistry, Hdf5File, OpenOptions, error::Error, group::Group};

use self::array::Array;
use super::{SPARSE, arrays::Arrays, damaged};
use crate::{
    error::Result,
    input::{limits, source::Source},
    settings::Metric,
};

const LZF_FILTER: u16 = 32000;

/// Links to other files are not followed.
pub struct File {
    hdf5: Hdf5File,
    bytes: Bytes,
}

pub fn open(bytes: Bytes) -> Result<Box<dyn Source>> {
    let mut filters = FilterRegistry::new();
    let lzf = |_: &_, data: &[u8], _| lzf::decompress(data).ok_or_else(|| Error::FilterError("bad LZF data".into()));
    filters.register(LZF_FILTER, Box::new(lzf));
    let options = OpenOptions::default()
        .with_filter_registry(filters)
        .with_chunk_cache_bytes(0)
        .with_max_chunk_bytes(limits::expansion(bytes.len()));
    let file = Arc::new(File { hdf5: Hdf5File::from_owner(bytes.clone(), options).map_err(damaged)?, bytes });
    let declared = file.hdf5.superblock().eof_address;
    if declared > file.bytes.len() as u64 {
        return Err(damaged(format_args!("it declares {declared} bytes and has {}", file.bytes.len())));
    }
    let root = file.hdf5.root_group().map_err(damaged)?;
    if file.has("obs") && (file.has("obsm") || file.has("var") || file.has("X")) {
        return Ok(Box::new(anndata::open(&file)?));
    }

    let mut arrays = Arrays::new("HDF5");
    add_group(&file, &root, "", &mut arrays, &mut HashSet::new())?;
    if file.has("train") && file.has("test") {
        arrays.convention = Some("train");
        let distance = root.attribute("distance").and_then(|distance| distance.read_string());
        arrays.metric = matches!(distance.as_deref(), Ok("angular" | "cosine")).then_some(Metric::Cosine);
    }
    Ok(Box::new(arrays))
}

impl File {
    fn has(&self, path: &str) -> bool {
        self.hdf5.dataset(path).is_ok() || self.hdf5.group(path).is_ok()
    }

    /// AnnData and 10x Genomics both store a sparse matrix as a group of its three arrays.
    fn is_sparse(&self, group: &str) -> bool {
        self.has(&format!("{group}/indptr"))
    }
}

/// Adds the arrays in and below `group`, whose path is `prefix`. Groups may link in a circle.
fn add_group(
    file: &Arc<File>,
    group: &Group,
    prefix: &str,
    arrays: &mut Arrays,
    seen: &mut HashSet<u64>,
) -> Result<()> {
    if !seen.insert(group.address()) {
        return Ok(());
    }
    limits::check_nesting(prefix.matches('/').count())?;
    let (groups, datasets) = group.members().map_err(damaged)?;
    for dataset in datasets {
        let name = format!("{prefix}{}", dataset.name());
        Array::with_fields(file, &name, dataset)?.into_iter().for_each(|(name, array)| array.add_to(arrays, &name));
    }
    for group in groups {
        let path = format!("{prefix}{}", group.name());
        if file.is_sparse(&path) {
            arrays.refuse(&path, SPARSE);
        } else {
            add_group(file, &group, &format!("{path}/"), arrays, seen)?;
        }
    }
    Ok(())
}
