//! Reads AnnData's h5ad files in four layouts: that of version 0.14, which numbers a group's members, those of versions
//! 0.8 and 0.7, and the oldest one, which uses compound datasets.

use std::sync::Arc;

use arrow_array::{Array as _, ArrayRef, DictionaryArray, cast::AsArray, types::Int32Type};
use arrow_cast::cast;
use arrow_schema::DataType;

use super::{
    array::DatasetArray,
    file::{GroupMember, HdfSource, unreadable},
};
use crate::{
    error::Result,
    files::damaged,
    input::{
        entry::Entry,
        formats::{
            arrays::{ArrayForm, ArrayValues, NamedArrays},
            unsupported::SPARSE,
        },
    },
};

/// Lists `X`, `layers/…` and `obsm/…` by those names, and the columns of `obs` by their own.
pub fn open(file: &Arc<HdfSource>) -> Result<NamedArrays> {
    let mut arrays = NamedArrays::new("h5ad");
    arrays.conventional_entry = Some(representation(file).unwrap_or("obsm/X_pca".into()));
    match frame(file, "obs")? {
        Some(columns) => {
            for (at, (name, column)) in columns.into_iter().enumerate() {
                let is_unnamed = at == 0 && ["", "_index"].contains(&name.as_str());
                let name = if is_unnamed { "index" } else { &name };
                let Ok(column) = column else {
                    arrays.add_unsupported(
                        name,
                        "is stored in a way that qvis does not know. Save it as numbers, text or categories",
                    );
                    continue;
                };
                if let Some(entry) = column.add_to(&mut arrays, name) {
                    entry.is_index = at == 0;
                    entry.is_unnamed = is_unnamed;
                }
            }
        }
        None => arrays
            .add_unsupported("obs", "has a layout that qvis does not know. Write the file with an earlier `compat`"),
    }
    if file.has("X") {
        add_matrix(file, "X", "X", &mut arrays)?;
    }
    for group in ["layers", "obsm"].into_iter().filter(|group| file.has(group)) {
        match file.hdf5.group(group) {
            Ok(_) => {
                for (name, path) in members(file, group, "keys", "item")? {
                    add_matrix(file, &path, &format!("{group}/{name}"), &mut arrays)?;
                }
            }
            Err(_) => add_matrix(file, group, group, &mut arrays)?,
        }
    }
    // The index of `var`, which is its first column, names the genes.
    if file.has("var")
        && let Some(columns) = frame(file, "var")?
        && let Some((_, Ok(genes))) = columns.into_iter().next()
    {
        arrays.name_features(
            |name| name == "X" || name.starts_with("layers/"),
            move || genes.read().map(ArrayValues::Column),
        );
    }
    Ok(arrays)
}

/// Returns the name of the array from which scanpy computed the file's neighbour graph, if the file records it.
fn representation(file: &Arc<HdfSource>) -> Option<String> {
    let child = |group: String, name: &str| {
        members(file, &group, "keys", "item").ok()?.into_iter().find(|(key, _)| key == name).map(|(_, path)| path)
    };
    let path = ["neighbors", "params", "use_rep"].into_iter().try_fold("uns".into(), child)?;
    let name = file.hdf5.dataset(&path).ok()?.read_string().ok()?;
    Some(if name == "X" { name } else { format!("obsm/{name}") })
}

/// Returns the name and the path of each member of a group. From version 0.14 on, the names may be kept in the dataset
/// `list`, and the members are then stored as `{prefix}_0`, `{prefix}_1` and so on.
fn members(file: &HdfSource, path: &str, list: &str, prefix: &str) -> Result<Vec<(String, String)>> {
    let group = file.hdf5.group(path).map_err(unreadable)?;
    let text = |attribute| group.attribute(attribute).and_then(|text| text.read_string()).unwrap_or_default();
    let is_numbered =
        matches!((&*text("encoding-type"), &*text("encoding-version")), ("dict", "0.2.0") | ("dataframe", "0.3.0"));
    if !is_numbered {
        return Ok(file.names(&group)?.into_iter().map(|name| (name.clone(), format!("{path}/{name}"))).collect());
    }
    let names = group.dataset(list).map_err(unreadable)?;
    let names = if names.shape() == [0] { vec![] } else { names.read_strings().map_err(unreadable)? };
    Ok(names.into_iter().zip(0..).map(|(name, number): (_, u32)| (name, format!("{path}/{prefix}_{number}"))).collect())
}

fn add_matrix(file: &Arc<HdfSource>, path: &str, name: &str, arrays: &mut NamedArrays) -> Result<()> {
    match file.member(path)? {
        GroupMember::Dataset(dataset) => DatasetArray::add_dataset(file, name, *dataset, arrays)?,
        GroupMember::Group(_) if file.is_sparse(path) => arrays.add_unsupported(name, SPARSE),
        GroupMember::Group(_) => arrays.add_unsupported(name, "is not an array. Store it as one, with to_numpy()"),
        GroupMember::Unsupported(reason) => arrays.add_unsupported(name, reason),
    }
    Ok(())
}

/// A column of a data frame.
enum FrameColumn {
    Plain(DatasetArray),
    Categorical {
        codes: DatasetArray,
        categories: Box<FrameColumn>,
        is_ordered: bool,
    },
    /// A nullable column is stored as its values and a mask that is true where one is missing.
    Masked {
        values: DatasetArray,
        mask: Box<DatasetArray>,
    },
}

/// A frame's columns by name, each of which may be unreadable by itself.
type DataFrame = Vec<(String, Result<FrameColumn>)>;

/// Returns a data frame's index and then its columns, or `None` if its layout is unknown.
fn frame(file: &Arc<HdfSource>, path: &str) -> Result<Option<DataFrame>> {
    if let Ok(records) = file.hdf5.dataset(path) {
        let fields = DatasetArray::with_fields(file, "", records)?.into_iter().map(|(name, array)| {
            let name = name.trim_start_matches('/').to_owned();
            let column = FrameColumn::coded(file, array, &format!("uns/{name}_categories"));
            (name, Ok(column))
        });
        return Ok(Some(fields.collect()));
    }

    let group = file.hdf5.group(path).map_err(unreadable)?;
    // An empty list of names is stored as an array of floats.
    let names = |attribute| group.attribute(attribute).and_then(|names| names.read_strings()).unwrap_or_default();
    let index = names("_index");
    let mut others = names("column-order");
    others.retain(|name| !index.contains(name));
    let columns = match group.attribute("df:index").and_then(|place| place.read_as_f64()) {
        Ok(place) => {
            let mut columns = members(file, path, "columns", "column")?;
            columns.get_mut(..=place as usize).ok_or_else(|| damaged("a frame lacks its index"))?.rotate_right(1);
            columns
        }
        Err(_) if index.is_empty() => return Ok(None),
        Err(_) => index.into_iter().chain(others).map(|name| (name.clone(), format!("{path}/{name}"))).collect(),
    };
    let column = |(name, own): (String, String)| {
        let column = FrameColumn::at(file, &own).map(|column| match column {
            FrameColumn::Plain(codes) => FrameColumn::coded(file, codes, &format!("{path}/__categories/{name}")),
            other => other,
        });
        (name, column)
    };
    Ok(Some(columns.into_iter().map(column).collect()))
}

impl FrameColumn {
    fn at(file: &Arc<HdfSource>, path: &str) -> Result<Self> {
        let part = |part| DatasetArray::at(file, &format!("{path}{part}"));
        Ok(if let Ok(array) = part("") {
            Self::Plain(array)
        } else if let Ok(codes) = part("/codes") {
            let ordered = file.hdf5.group(path).and_then(|group| group.attribute("ordered"));
            let categories = Self::at(file, &format!("{path}/categories"))?.into();
            Self::Categorical { codes, categories, is_ordered: ordered.is_ok_and(is_true) }
        } else {
            Self::Masked { values: part("/values")?, mask: part("/mask")?.into() }
        })
    }

    /// Returns a column of the older layouts, in which an array holds codes if a dataset exists at the path
    /// `categories`.
    fn coded(file: &Arc<HdfSource>, codes: DatasetArray, categories: &str) -> Self {
        let is_ordered =
            file.hdf5.dataset(categories).and_then(|dataset| dataset.attribute("ordered")).is_ok_and(is_true);
        match DatasetArray::at(file, categories) {
            Ok(categories) => Self::Categorical { codes, categories: Self::Plain(categories).into(), is_ordered },
            Err(_) => Self::Plain(codes),
        }
    }

    fn read(&self) -> Result<ArrayRef> {
        match self {
            Self::Plain(array) => array.column(),
            Self::Categorical { codes, categories, .. } => {
                categorical(&codes.column()?, categories.read()?).map_err(damaged)
            }
            Self::Masked { values, mask } => {
                let mask = cast(&mask.column()?, &DataType::Boolean).map_err(damaged)?;
                arrow_select::nullif::nullif(&values.column()?, mask.as_boolean()).map_err(damaged)
            }
        }
    }

    fn add_to<'a>(self, arrays: &'a mut NamedArrays, name: &str) -> Option<&'a mut Entry> {
        let (shape, is_ordered) = match &self {
            Self::Plain(array) => return array.clone().add_to(arrays, name),
            Self::Categorical { codes, is_ordered, .. } => (codes.shape(), *is_ordered),
            Self::Masked { values, .. } => (values.shape(), false),
        };
        let entry = arrays.add(name, &shape, ArrayForm::Column, move || self.read().map(ArrayValues::Column))?;
        entry.is_ordered = is_ordered;
        Some(entry)
    }
}

/// Reads a boolean attribute, which h5py stores as an enumeration of one byte.
fn is_true(attribute: hdf5_reader::Attribute) -> bool {
    attribute.raw_data.first().is_some_and(|&byte| byte != 0)
}

/// Builds a column from pandas' categorical codes, in which a negative code is a missing value. Only categories that
/// are text stay a dictionary.
fn categorical(codes: &ArrayRef, categories: ArrayRef) -> Result<ArrayRef, arrow_schema::ArrowError> {
    let codes =
        cast(codes, &DataType::Int32)?.as_primitive::<Int32Type>().unary_opt(|code| (code >= 0).then_some(code));
    let is_text = categories.data_type() == &DataType::LargeUtf8;
    let column: ArrayRef = Arc::new(DictionaryArray::<Int32Type>::try_new(codes, categories.clone())?);
    if is_text { Ok(column) } else { cast(&column, categories.data_type()) }
}
