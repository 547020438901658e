//! The vectors of Spark ML, which are dense or sparse, as a struct column and as text.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, Float64Array, LargeListArray,
    cast::AsArray,
    types::{Float64Type, Int64Type},
};
use arrow_schema::{DataType, Field};
use serde::Deserialize;

use crate::{error::Result, files::damaged, vectors::MOST_DIMENSIONS};

/// One vector. Only a sparse one has a `size` and the `indices` of its values.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SparkVector {
    #[serde(rename = "type")]
    _type: u8,
    size: Option<usize>,
    indices: Option<Vec<usize>>,
    values: Vec<f64>,
}

impl SparkVector {
    /// Parses Spark's JSON form of a vector, or `(5,[0,3],[1.0,2.0])`, which is how it prints a sparse one.
    pub fn parse(text: &[u8]) -> Option<Self> {
        match text {
            [b'(', inner @ .., b']', b')'] => {
                let (size, indices, values) = serde_json::from_slice(&[b"[", inner, b"]]"].concat()).ok()?;
                Some(Self { _type: 0, size: Some(size), indices: Some(indices), values })
            }
            [b'{', rest @ ..] if rest.trim_ascii_start().starts_with(b"\"") => serde_json::from_slice(text).ok(),
            _ => None,
        }
    }

    pub fn length(&self) -> usize {
        self.size.filter(|_| self.indices.is_some()).unwrap_or(self.values.len())
    }

    /// Returns every value, or `None` if the indices do not fit the size and the values, or the size exceeds the limit.
    pub fn dense(self) -> Option<Vec<f64>> {
        let Some((size, indices)) = self.size.zip(self.indices) else { return Some(self.values) };
        if size > MOST_DIMENSIONS || indices.len() != self.values.len() {
            return None;
        }
        let mut dense = vec![0.0; size];
        for (index, value) in indices.into_iter().zip(self.values) {
            *dense.get_mut(index)? = value;
        }
        Some(dense)
    }
}

/// Returns whether a type is the struct in which Spark stores vectors.
pub fn is_vector(data_type: &DataType) -> bool {
    let DataType::Struct(fields) = data_type else { return false };
    fields.len() == 4 && ["type", "size", "indices", "values"].iter().all(|name| fields.find(name).is_some())
}

/// Returns the vectors of a struct column, with `None` for one that is null or holds a null.
pub fn vectors(column: &ArrayRef) -> Result<Vec<Option<SparkVector>>> {
    let column = column.as_struct();
    let field = |name: &str, to: DataType| {
        arrow_cast::cast(column.column_by_name(name).expect("checked"), &to).map_err(damaged)
    };
    let lists = |name, item| field(name, DataType::LargeList(Field::new_list_field(item, true).into()));
    let sizes = field("size", DataType::Int64)?;
    let indices = lists("indices", DataType::Int64)?;
    let values = lists("values", DataType::Float64)?;
    let sizes = sizes.as_primitive::<Int64Type>();
    let indices = indices.as_list::<i64>();
    let values = values.as_list::<i64>();
    let list = |lists: &LargeListArray, row| {
        lists.is_valid(row).then(|| lists.value(row)).filter(|list| list.null_count() == 0)
    };
    let vector = |row: usize| {
        let values =
            list(values, row).filter(|_| column.is_valid(row))?.as_primitive::<Float64Type>().values().to_vec();
        let whole = |list: ArrayRef| list.as_primitive::<Int64Type>().values().iter().map(|&at| at as usize).collect();
        let size = sizes.is_valid(row).then(|| sizes.value(row) as usize);
        Some(SparkVector { _type: 0, size, indices: list(indices, row).map(whole), values })
    };
    Ok((0..column.len()).map(vector).collect())
}

/// Converts a struct column to lists of `width` values. A vector that is malformed or of another length becomes null.
pub fn as_lists(column: &ArrayRef, width: usize) -> Result<ArrayRef> {
    let mut values = vec![0.0; column.len() * width];
    let mut validity = vec![];
    for (vector, out) in vectors(column)?.into_iter().zip(values.chunks_mut(width)) {
        let dense = vector.filter(|vector| vector.length() == width).and_then(SparkVector::dense);
        validity.push(dense.is_some());
        if let Some(dense) = dense {
            out.copy_from_slice(&dense);
        }
    }
    let item = Field::new_list_field(DataType::Float64, false);
    let lists = FixedSizeListArray::try_new(
        item.into(),
        width as i32,
        Arc::new(Float64Array::from(values)),
        Some(validity.into()),
    );
    Ok(Arc::new(lists.map_err(damaged)?))
}
