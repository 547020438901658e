//! Loom files of single-cell expression.

use std::sync::Arc;

use super::{array::DatasetArray, file::HdfSource};
use crate::{
    error::Result,
    input::formats::arrays::{ArrayValues, NamedArrays},
};

/// Lists a loom file's arrays. Its matrix and layers are stored as genes by cells, and `col_attrs` describes the cells.
pub fn open(file: &Arc<HdfSource>) -> Result<NamedArrays> {
    let names = |group: &str| file.hdf5.group(group).map_or(Ok(vec![]), |group| file.names(&group));
    let mut arrays = NamedArrays::new("loom");
    arrays.conventional_entry = Some("matrix".into());
    for name in names("col_attrs")? {
        DatasetArray::at(file, &format!("col_attrs/{name}"))?.add_to(&mut arrays, &name);
    }
    for path in ["matrix".into()].into_iter().chain(names("layers")?.iter().map(|name| format!("layers/{name}"))) {
        DatasetArray::at(file, &path)?.transposed().add_to(&mut arrays, &path);
    }
    if let Ok(genes) = DatasetArray::at(file, "row_attrs/Gene") {
        arrays.name_features(
            |name| name == "matrix" || name.starts_with("layers/"),
            move || genes.column().map(ArrayValues::Column),
        );
    }
    Ok(arrays)
}
