//! AnnData's h5ad layouts: the current one, that of version 0.7, and the older one of compound datasets.

use std::sync::Arc;

use arrow_array::{Array as _, ArrayRef, DictionaryArray, cast::AsArray, types::Int32Type};
use arrow_cast::cast;
use arrow_schema::DataType;

use super::{File, array::Array};
use crate::{
    error::Result,
    input::formats::{
        SPARSE,
        arrays::{Arrays, Form, Values},
        damaged,
    },
};

/// Lists `X`, `layers/…` and `obsm/…` by those names, and the columns of `obs` by their own.
pub fn open(file: &Arc<File>) -> Result<Arrays> {
    let mut arrays = Arrays::new("h5ad");
    arrays.convention = Some("obsm/X_pca");
    for (name, column) in frame(file, "obs")? {
        column.add_to(&mut arrays, if name == "_index" { "index" } else { &name });
    }
    add_matrix(file, "X", &mut arrays)?;
    for group in ["layers", "obsm"] {
        if let Ok(members) = file.hdf5.group(group) {
            let (groups, datasets) = members.member_names().map_err(damaged)?;
            datasets
                .iter()
                .chain(&groups)
                .try_for_each(|name| add_matrix(file, &format!("{group}/{name}"), &mut arrays))?;
        } else {
            add_matrix(file, group, &mut arrays)?;
        }
    }
    Ok(arrays)
}

fn add_matrix(file: &Arc<File>, path: &str, arrays: &mut Arrays) -> Result<()> {
    if let Ok(dataset) = file.hdf5.dataset(path) {
        Array::with_fields(file, path, dataset)?.into_iter().for_each(|(name, array)| array.add_to(arrays, &name));
    } else if file.is_sparse(path) {
        arrays.refuse(path, SPARSE);
    } else if file.has(path) {
        arrays.refuse(path, "is not an array. Store it as one, with to_numpy()");
    }
    Ok(())
}

/// A column of a data frame.
enum Column {
    Plain(Array),
    Categorical { codes: Array, categories: Array },
    Masked { values: Array, mask: Array },
}

/// A frame's index and then its columns.
fn frame(file: &Arc<File>, path: &str) -> Result<Vec<(String, Column)>> {
    let coded = |codes: Array, categories: String| match Array::at(file, &categories) {
        Ok(categories) => Column::Categorical { codes, categories },
        Err(_) => Column::Plain(codes),
    };
    if let Ok(records) = file.hdf5.dataset(path) {
        let fields = Array::with_fields(file, "", records)?.into_iter().map(|(name, array)| {
            let name = name.trim_start_matches('/').to_owned();
            let column = coded(array, format!("uns/{name}_categories"));
            (name, column)
        });
        return Ok(fields.collect());
    }

    let group = file.hdf5.group(path).map_err(damaged)?;
    // An empty list of names is stored as an array of floats.
    let names = |attribute| group.attribute(attribute).and_then(|names| names.read_strings()).unwrap_or_default();
    let (index, mut columns) = (names("_index"), names("column-order"));
    columns.retain(|name| !index.contains(name));
    let column = |name: String| {
        let part = |part| Array::at(file, &format!("{path}/{name}{part}"));
        let column = if let Ok(array) = part("") {
            coded(array, format!("{path}/__categories/{name}"))
        } else if let Ok(codes) = part("/codes") {
            Column::Categorical { codes, categories: part("/categories")? }
        } else {
            Column::Masked { values: part("/values")?, mask: part("/mask")? }
        };
        Ok((name, column))
    };
    index.into_iter().chain(columns).map(column).collect()
}

impl Column {
    fn add_to(self, arrays: &mut Arrays, name: &str) {
        match self {
            Self::Plain(array) => array.add_to(arrays, name),
            Self::Categorical { codes, categories } => {
                arrays.add(name, codes.clone().shape(), Form::Column, move || {
                    categorical(&codes.column()?, categories.column()?).map(Values::Column).map_err(damaged)
                })
            }
            Self::Masked { values, mask } => arrays.add(name, values.clone().shape(), Form::Column, move || {
                let mask = cast(&mask.column()?, &DataType::Boolean).map_err(damaged)?;
                arrow_select::nullif::nullif(&values.column()?, mask.as_boolean()).map(Values::Column).map_err(damaged)
            }),
        }
    }
}

/// A negative code is a missing value.
fn categorical(codes: &ArrayRef, categories: ArrayRef) -> Result<ArrayRef, arrow_schema::ArrowError> {
    let codes =
        cast(codes, &DataType::Int32)?.as_primitive::<Int32Type>().unary_opt(|code| (code >= 0).then_some(code));
    let is_text = categories.data_type() == &DataType::LargeUtf8;
    let column: ArrayRef = Arc::new(DictionaryArray::<Int32Type>::try_new(codes, categories.clone())?);
    if is_text { Ok(column) } else { cast(&column, categories.data_type()) }
}
