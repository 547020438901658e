//! Some rows of a column, with no trace of the others.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, UInt32Array, cast::AsArray, types::Int32Type};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType};
use arrow_select::take::take;

use super::unassembled;
use crate::{error::Result, files::with_leaves};

/// Arrow's own `take` shares the buffers of views and dictionaries, and a file would hold all that is in them.
pub fn take_rows(column: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    take(column, rows, None).and_then(|taken| compacted(&taken)).map_err(unassembled)
}

fn compacted(column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    fn plain(leaf: &DataType) -> DataType {
        match leaf {
            DataType::Utf8View => DataType::LargeUtf8,
            DataType::BinaryView => DataType::LargeBinary,
            DataType::Dictionary(_, values) => with_leaves(values, plain),
            DataType::RunEndEncoded(_, values) => with_leaves(values.data_type(), plain),
            other => other.clone(),
        }
    }
    match column.data_type() {
        DataType::Dictionary(_, values) => used_categories(
            cast(column, &DataType::Dictionary(DataType::Int32.into(), values.clone()))?.as_dictionary(),
        ),
        other => cast(column, &with_leaves(other, plain)),
    }
}

/// Drops the categories that no row has, and keeps the order of the others.
fn used_categories(column: &DictionaryArray<Int32Type>) -> Result<ArrayRef, ArrowError> {
    let used = UInt32Array::from_iter_values(column.occupancy().set_indices().map(|at| at as u32));
    let keys = column.keys().iter().map(|key| Some(used.values().binary_search(&(key? as u32)).ok()? as i32));
    let categories = compacted(&take(column.values(), &used, None)?)?;
    Ok(Arc::new(DictionaryArray::try_new(Int32Array::from_iter(keys), categories)?))
}
