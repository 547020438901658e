//! Reads HDF5 files: any that hold arrays, and the layouts of ann-benchmarks, MATLAB 7.3, loom and AnnData.

mod anndata;
mod array;
mod file;
mod filters;
mod loom;
mod lzf;

use std::{collections::HashSet, sync::Arc};

use bytes::Bytes;
use hdf5_reader::group::Group;

use self::{
    array::DatasetArray,
    file::{GroupMember, HdfSource, unreadable},
};
use super::{arrays::NamedArrays, unsupported::SPARSE};
use crate::{
    Metric,
    error::Result,
    input::{format_reader::FormatReader, limits},
};

/// Returns whether the HDF5 signature is at the start of the file or after a user block, as it is in MATLAB's files.
pub fn has_signature(bytes: &[u8]) -> bool {
    [0, 512, 1024, 2048, 4096]
        .iter()
        .any(|&start| bytes.get(start..).is_some_and(|rest| rest.starts_with(b"\x89HDF\r\n")))
}

pub fn open(bytes: Bytes, memory: usize) -> Result<Box<dyn FormatReader>> {
    let file = Arc::new(HdfSource::open(bytes, memory)?);
    if file.has("obs") && (file.has("obsm") || file.has("var") || file.has("X")) {
        return Ok(Box::new(anndata::open(&file)?));
    }
    if file.has("matrix") && file.has("col_attrs") && file.has("row_attrs") {
        return Ok(Box::new(loom::open(&file)?));
    }

    let root = file.hdf5.root_group().map_err(unreadable)?;
    let mut arrays = NamedArrays::new(if file.bytes.starts_with(b"MATLAB") { "MATLAB" } else { "HDF5" });
    add_group(&file, &root, "", &mut arrays, &mut HashSet::new())?;
    // ann-benchmarks stores the vectors as `train`, and names their metric in an attribute.
    if file.has("train") && file.has("test") {
        arrays.conventional_entry = Some("train".into());
        let distance = root.attribute("distance").and_then(|distance| distance.read_string());
        arrays.metric = matches!(distance.as_deref(), Ok("angular" | "cosine")).then_some(Metric::Cosine);
    }
    Ok(Box::new(arrays))
}

/// Adds the arrays in and below `group`, whose path is `prefix`. Groups may link in a circle, so `seen` holds the
/// addresses of those that were visited.
fn add_group(
    file: &Arc<HdfSource>,
    group: &Group,
    prefix: &str,
    arrays: &mut NamedArrays,
    seen: &mut HashSet<u64>,
) -> Result<()> {
    if !seen.insert(group.address()) {
        return Ok(());
    }
    limits::check_nesting(prefix.matches('/').count())?;
    // MATLAB keeps the contents of its cells and objects in groups of these names.
    for name in file.names(group)?.iter().filter(|name| !["#refs#", "#subsystem#"].contains(&name.as_str())) {
        let path = format!("{prefix}{name}");
        match file.member(&path)? {
            GroupMember::Dataset(dataset) => DatasetArray::add_dataset(file, &path, *dataset, arrays)?,
            GroupMember::Group(_) if file.is_sparse(&path) => arrays.add_unsupported(&path, SPARSE),
            GroupMember::Group(group) => add_group(file, &group, &format!("{path}/"), arrays, seen)?,
            GroupMember::Unsupported(reason) => arrays.add_unsupported(&path, reason),
        }
    }
    Ok(())
}
