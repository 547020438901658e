//! Converts Arrow columns to rows of numbers, either from one column of lists or from one column per dimension.

use arrow_array::{Array, ArrayRef, cast::AsArray};
use arrow_buffer::Buffer;
use arrow_schema::DataType;

use super::spark;
use crate::{
    error::Result,
    files::damaged,
    input::entry::{Entry, EntryKind},
    vectors::{Block, Element, Faults},
};

/// Returns the kind of a column of this type. The width of a list is 0 until [`measure`] finds it.
pub fn kind(data_type: &DataType) -> EntryKind {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)
            if kind(item.data_type()) != EntryKind::Other && !spark::is_vector(item.data_type()) =>
        {
            EntryKind::Vector { width: 0, is_uniform: true }
        }
        _ if spark::is_vector(data_type) => EntryKind::Vector { width: 0, is_uniform: true },
        _ if data_type.is_integer() || *data_type == DataType::Boolean => EntryKind::Integer,
        _ if data_type.is_numeric() => EntryKind::Float,
        _ => EntryKind::Other,
    }
}

/// Returns the kind of a column of lists, with the width that is commonest in its first rows.
pub fn measure(head: &ArrayRef) -> Result<EntryKind> {
    if spark::is_vector(head.data_type()) {
        return Ok(EntryKind::of_lengths(spark::vectors(head)?.iter().flatten().map(spark::SparkVector::length)));
    }
    let FlatLists { bounds, missing, .. } = FlatLists::new(head);
    Ok(EntryKind::of_lengths(
        bounds.windows(2).zip(missing).filter(|(_, missing)| !missing).map(|(row, _)| row[1] - row[0]),
    ))
}

/// A column of lists, however deeply nested, flattened so that each row is a range of the innermost values.
struct FlatLists {
    values: ArrayRef,
    /// Row `i` has `values[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
    /// Whether each row is null or holds a null.
    missing: Vec<bool>,
}

impl FlatLists {
    fn new(column: &ArrayRef) -> Self {
        let mut values = column.clone();
        let mut missing = vec![false; column.len()];
        let mut bounds: Vec<_> = (0..=column.len()).collect();
        loop {
            if let Some(nulls) = values.nulls().filter(|nulls| nulls.null_count() > 0) {
                for (missing, row) in missing.iter_mut().zip(bounds.windows(2)) {
                    *missing |= nulls.slice(row[0], row[1] - row[0]).null_count() > 0;
                }
            }
            let mut descend = |start: &dyn Fn(usize) -> usize, inner: &ArrayRef| {
                bounds.iter_mut().for_each(|bound| *bound = start(*bound));
                inner.clone()
            };
            values = if let Some(lists) = values.as_list_opt::<i32>() {
                descend(&|list| lists.offsets()[list] as usize, lists.values())
            } else if let Some(lists) = values.as_list_opt::<i64>() {
                descend(&|list| lists.offsets()[list] as usize, lists.values())
            } else if let Some(lists) = values.as_fixed_size_list_opt() {
                descend(&|list| list * lists.value_length() as usize, lists.values())
            } else {
                return Self { values, bounds, missing };
            };
        }
    }
}

/// Converts a column of lists of `width` values to a block. The block is valid only if there are no faults.
pub fn from_lists(column: &ArrayRef, width: usize) -> Result<(Block, Faults<String>)> {
    let is_spark = spark::is_vector(column.data_type());
    let FlatLists { values, bounds, missing } =
        FlatLists::new(&if is_spark { spark::as_lists(column, width)? } else { column.clone() });
    let mut faults = Faults::default();
    for (row, (ends, missing)) in bounds.windows(2).zip(missing).enumerate() {
        let length = ends[1] - ends[0];
        if missing && is_spark {
            faults.add(row, || format!("is null, or is no vector of {width} values as the first rows are"));
        } else if missing {
            faults.add(row, || "is null or has a null value".into());
        } else if length != width {
            faults.add(row, || format!("has {length} values, but the first rows have {width}"));
        }
    }
    let element = element(values.data_type());
    let values = values.slice(bounds[0], bounds[column.len()] - bounds[0]);
    Ok((Block::packed(bytes(&values, element)?, element, width), faults))
}

/// Transposes numeric columns into rows, and counts a null as a fault. The block is valid only if there are no faults.
pub fn side_by_side(columns: &[ArrayRef], entries: &[&Entry]) -> Result<(Block, Faults<String>)> {
    let mut faults = Faults::default();
    let with_nulls: Vec<_> = columns.iter().zip(entries).filter(|(column, _)| column.null_count() > 0).collect();
    if !with_nulls.is_empty() {
        for row in 0..columns[0].len() {
            if let Some((_, entry)) = with_nulls.iter().find(|(column, _)| column.is_null(row)) {
                faults.add(row, || format!("has no value (null or NaN) in `{}`", entry.name));
            }
        }
    }
    Ok((interleave(columns)?, faults))
}

/// Transposes numeric columns into rows without checking for nulls. Columns of mixed types become f64.
pub fn interleave(columns: &[ArrayRef]) -> Result<Block> {
    let alike = columns.iter().all(|column| column.data_type() == columns[0].data_type());
    let element = if alike { element(columns[0].data_type()) } else { Element::F64 };
    let buffers = columns.iter().map(|column| bytes(column, element)).collect::<Result<Vec<_>>>()?;
    Ok(Block::interleaved(&buffers.iter().map(Buffer::as_slice).collect::<Vec<_>>(), element))
}

/// Returns the number type in which values of `data_type` are kept.
pub fn element(data_type: &DataType) -> Element {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            element(item.data_type())
        }
        DataType::Boolean => Element::U8,
        _ => Element::of(data_type).unwrap_or(Element::F64),
    }
}

/// Returns the bytes of the values as `element`, without a copy if they have that type already.
fn bytes(values: &ArrayRef, element: Element) -> Result<Buffer> {
    let data =
        arrow_cast::cast(values, &element.data_type().unwrap_or(DataType::Float64)).map_err(damaged)?.into_data();
    Ok(data.buffers()[0].slice_with_length(data.offset() * element.size(), data.len() * element.size()))
}
