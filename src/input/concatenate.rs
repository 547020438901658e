//! Joins the pieces of columns that were read apart, whose types may differ.

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use rayon::prelude::*;

use crate::{
    error::{Result, invalid},
    files::damaged,
};

/// Joins batches of `count` columns end to end.
pub fn concatenate(batches: &[Vec<ArrayRef>], count: usize) -> Result<Vec<ArrayRef>> {
    let join = |column: usize| {
        let pieces = || batches.iter().map(move |batch| &batch[column]);
        // 32-bit offsets end at 2 GiB, and narrow dictionary keys at the categories of one shard.
        let large = pieces().map(|piece| piece.get_buffer_memory_size()).sum::<usize>() > i32::MAX as usize;
        let common =
            pieces().map(|piece| piece.data_type().clone()).reduce(common_type).ok_or_else(|| damaged("no rows"))?;
        let common = match common {
            DataType::Utf8 if large => DataType::LargeUtf8,
            DataType::Dictionary(_, values) if batches.len() > 1 => {
                DataType::Dictionary(DataType::Int32.into(), values)
            }
            other => other,
        };
        let cast = pieces().map(|piece| arrow_cast::cast(piece, &common)).collect::<Result<Vec<_>, _>>();
        cast.and_then(|cast| arrow_select::concat::concat(&cast.iter().map(AsRef::as_ref).collect::<Vec<_>>()))
            .map_err(|error| invalid!("its parts cannot be joined ({error}). Choose other columns with input.carry"))
    };
    (0..count).into_par_iter().map(join).collect()
}

/// Shards differ where a column is empty in one, or has missing values and so became float.
fn common_type(a: DataType, b: DataType) -> DataType {
    match (a, b) {
        (a, b) if a == b => a,
        (DataType::Null, other) | (other, DataType::Null) => other,
        (a, b) if a.is_integer() && b.is_integer() && ![&a, &b].contains(&&DataType::UInt64) => DataType::Int64,
        (a, b) if a.is_numeric() && b.is_numeric() => DataType::Float64,
        (a, _) if a.is_nested() => a,
        _ => DataType::LargeUtf8,
    }
}
