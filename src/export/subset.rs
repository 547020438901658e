//! Subsets of a map and its columns, which hold no trace of the other rows.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, UInt32Array, cast::AsArray, types::Int32Type};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType};
use arrow_select::take::take;
use rayon::prelude::*;

use super::{MapRows, table::assembly_error};
use crate::{
    error::{Result, invalid},
    files::map_leaf_types,
    input::{Column, Columns},
    matrix::Matrix,
    region::Region,
};

/// Returns the points that lie within `region`, and their rows of the `columns`.
pub fn within(map: &MapRows, columns: &Columns, region: &Region) -> Result<(MapRows, Columns)> {
    let kept = rows_within(&map.positions, region)?;
    Ok((map.take(kept.values()), take_columns(columns, &kept)?))
}

pub fn take_columns(columns: &Columns, rows: &UInt32Array) -> Result<Columns> {
    let take = |column: &Column| Ok(Column { values: take_rows(&column.values, rows)?, ..column.clone() });
    Ok(Columns {
        columns: columns.columns.par_iter().map(take).collect::<Result<_>>()?,
        labels: columns.labels.clone(),
    })
}

fn rows_within(positions: &Matrix<f32>, region: &Region) -> Result<UInt32Array> {
    if region.0.len() > positions.width() {
        return Err(invalid!("the box has {} axes, but the map has {}", region.0.len(), positions.width()));
    }
    let rows = (0..positions.rows() as u32).into_par_iter();
    Ok(rows.filter(|&row| region.contains(positions.row(row as usize))).collect::<Vec<_>>().into())
}

/// Copies some rows of a column. Arrow's own `take` shares the buffers of views and dictionaries, so a file written
/// from its result would still hold the text of the other rows.
pub fn take_rows(column: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    take(column, rows, None).and_then(|taken| compacted(&taken)).map_err(assembly_error)
}

/// Rebuilds a column so that its buffers hold only the values that its rows refer to.
fn compacted(column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    fn plain(leaf: &DataType) -> DataType {
        match leaf {
            DataType::Utf8View => DataType::LargeUtf8,
            DataType::BinaryView => DataType::LargeBinary,
            DataType::Dictionary(_, values) => map_leaf_types(values, plain),
            DataType::RunEndEncoded(_, values) => map_leaf_types(values.data_type(), plain),
            other => other.clone(),
        }
    }
    match column.data_type() {
        DataType::Dictionary(_, values) => {
            let with_i32_keys = cast(column, &DataType::Dictionary(DataType::Int32.into(), values.clone()))?;
            used_categories(with_i32_keys.as_dictionary())
        }
        other => cast(column, &map_leaf_types(other, plain)),
    }
}

/// Drops the categories that no row has, and keeps the order of the others.
fn used_categories(column: &DictionaryArray<Int32Type>) -> Result<ArrayRef, ArrowError> {
    let used = UInt32Array::from_iter_values(column.occupancy().set_indices().map(|at| at as u32));
    let keys = column.keys().iter().map(|key| Some(used.values().binary_search(&(key? as u32)).ok()? as i32));
    let categories = compacted(&take(column.values(), &used, None)?)?;
    Ok(Arc::new(DictionaryArray::try_new(Int32Array::from_iter(keys), categories)?))
}
