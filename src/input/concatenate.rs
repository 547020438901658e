//! Concatenates the pieces of columns that were read separately, and whose types may differ.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, UInt32Array, cast::AsArray, types::Int32Type};
use arrow_cast::{
    CastOptions, cast, cast_with_options,
    display::{ArrayFormatter, FormatOptions},
};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use arrow_select::{concat::concat, take::take};
use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;

use super::columns::in_utc;
use crate::{
    error::{Result, invalid},
    files::damaged,
};

/// Concatenates batches that have `count` columns each.
pub fn concatenate(batches: &[Vec<ArrayRef>], count: usize) -> Result<Vec<ArrayRef>> {
    match batches {
        [] => Err(damaged("no rows")),
        [only] => Ok(only.clone()),
        _ => {
            let column =
                |column: usize| concatenate_pieces(&Vec::from_iter(batches.iter().map(|batch| batch[column].clone())));
            let columns = (0..count).into_par_iter().map(column).collect::<Result<_, _>>();
            columns.map_err(|error| {
                invalid!("its parts cannot be joined ({error}). Choose other columns with input.carry")
            })
        }
    }
}

fn concatenate_pieces(pieces: &[ArrayRef]) -> Result<ArrayRef, ArrowError> {
    let common = pieces.iter().map(|piece| piece.data_type().clone()).reduce(common_type).unwrap_or(DataType::Null);
    // 32-bit string offsets cannot address more than 2 GiB, and narrow dictionary keys may suffice only for the
    // categories of one shard.
    let is_large = || pieces.iter().map(|piece| piece.get_buffer_memory_size()).sum::<usize>() > i32::MAX as usize;
    let common = match common {
        DataType::Utf8 if is_large() => DataType::LargeUtf8,
        DataType::Dictionary(_, values) => DataType::Dictionary(DataType::Int32.into(), values),
        other => other,
    };
    let all_as =
        |common: &DataType| pieces.iter().map(|piece| cast_exactly(piece, common)).collect::<Result<Vec<_>, _>>();
    // If the common type would change a value, as a float does a long id, the column becomes text.
    let pieces = all_as(&common).or_else(|_| all_as(&DataType::LargeUtf8))?;
    match pieces[0].data_type() {
        DataType::Dictionary(..) => concatenate_dictionaries(&pieces),
        _ => concat(&Vec::from_iter(pieces.iter().map(AsRef::as_ref))),
    }
}

/// Casts a piece, and fails if that would change a value.
fn cast_exactly(piece: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    let piece = if to.is_temporal() { piece.clone() } else { in_utc(piece)? };
    let converted = cast_with_options(&piece, to, &CastOptions { safe: false, ..Default::default() })?;
    if piece.data_type().is_integer() && to.is_floating() && cast(&converted, piece.data_type())? != piece {
        return Err(ArrowError::CastError("a whole number is too long for a float".into()));
    }
    Ok(converted)
}

/// Returns a type that can hold values of both types. Shards differ in type where a column is empty in one of them,
/// became float because values are missing, or was written by another version of a library.
fn common_type(a: DataType, b: DataType) -> DataType {
    use DataType::*;
    match (a, b) {
        (a, b) if a == b => a,
        (Null, other) | (other, Null) => other,
        (Dictionary(keys, a), Dictionary(_, b)) => Dictionary(keys, common_type(*a, *b).into()),
        (Dictionary(keys, values), other) | (other, Dictionary(keys, values)) => {
            Dictionary(keys, common_type(*values, other).into())
        }
        (a, b) if a.is_integer() && b.is_integer() => Int64,
        (a, b) if a.is_numeric() && b.is_numeric() => Float64,
        (Timestamp(a, zone), Timestamp(b, other)) if zone == other => Timestamp(a.max(b), zone),
        (Timestamp(a, Some(_)), Timestamp(b, Some(_))) => Timestamp(a.max(b), Some("+00:00".into())),
        (Timestamp(unit, None), Date32 | Date64) | (Date32 | Date64, Timestamp(unit, None)) => Timestamp(unit, None),
        (Date32 | Date64, Date32 | Date64) => Date32,
        (Duration(a), Duration(b)) => Duration(a.max(b)),
        (Time32(_) | Time64(_), Time32(_) | Time64(_)) => Time64(TimeUnit::Nanosecond),
        (a, _) if a.is_nested() => a,
        _ => LargeUtf8,
    }
}

/// Concatenates dictionary arrays. The result lists each category once, in order of first appearance in their
/// dictionaries.
fn concatenate_dictionaries(pieces: &[ArrayRef]) -> Result<ArrayRef, ArrowError> {
    let mut codes = HashMap::<String, i32>::new();
    let mut categories = vec![];
    let mut keys = Vec::<Int32Array>::new();
    // The batches of one file usually share their dictionary.
    let pieces = Vec::from_iter(pieces.iter().map(|piece| piece.as_dictionary::<Int32Type>()));
    for run in pieces.chunk_by(|a, b| a.values().to_data().ptr_eq(&b.values().to_data())) {
        let values = run[0].values();
        let printable = in_utc(run[0].values())?;
        let formatter = ArrayFormatter::try_new(&printable, &FormatOptions::new())?;
        // `recoded` maps this dictionary's keys to the joined one's, and `unseen` lists the keys of its new categories.
        let mut recoded = Vec::with_capacity(values.len());
        let mut unseen = vec![];
        for key in 0..values.len() {
            let next = codes.len() as i32;
            let code = values.is_valid(key).then(|| *codes.entry(formatter.value(key).to_string()).or_insert(next));
            if code == Some(next) {
                unseen.push(key as u32);
            }
            recoded.push(code);
        }
        categories.push(take(values, &UInt32Array::from(unseen), None)?);
        keys.extend(run.iter().map(|piece| piece.keys().unary_opt(|key| *recoded.get(key as usize)?)));
    }
    let keys = concat(&Vec::from_iter(keys.iter().map(|keys| keys as &dyn Array)))?;
    let categories = concat(&Vec::from_iter(categories.iter().map(AsRef::as_ref)))?;
    Ok(Arc::new(DictionaryArray::<Int32Type>::try_new(keys.as_primitive().clone(), categories)?))
}
