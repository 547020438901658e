//! Reads vectors that a binary table stores as text, as they would be read from a CSV file.

use arrow_array::{Array, ArrayRef, cast::AsArray};
use arrow_schema::DataType;

use super::{
    cell::{self, Cell},
    numbers::BlockBuilder,
};
use crate::{
    error::Result,
    files::damaged,
    input::entry::{Entry, EntryKind},
    vectors::{Block, Faults},
};

/// Returns the kind that a column of text would have in a CSV file, going by its first rows.
pub fn kind(head: &ArrayRef) -> Result<EntryKind> {
    let head = arrow_cast::cast(head, &DataType::LargeUtf8).map_err(damaged)?;
    let cells =
        head.as_string::<i64>().iter().flatten().map(|text| Cell::of_content(text.as_bytes().trim_ascii(), false));
    Ok(cell::kind(&Vec::from_iter(cells)))
}

/// Parses a column of printed vectors. Returns `None` if `as_f32` is set and a value needs f64.
pub fn block(column: &ArrayRef, entry: &Entry, as_f32: bool) -> Result<Option<(Block, Faults<String>)>> {
    let column = arrow_cast::cast(column, &DataType::Utf8View).map_err(damaged)?;
    let mut builder = BlockBuilder::new(entry.kind.width(), column.len() * entry.kind.width(), as_f32, false);
    for (row, text) in column.as_string_view().iter().enumerate() {
        builder.vector(&entry.name, text.unwrap_or_default().as_bytes().trim_ascii());
        if !builder.end_row(row, text.is_none().then(|| "is null".into())) {
            return Ok(None);
        }
    }
    Ok(Some(builder.finish()))
}
