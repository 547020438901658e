//! A map joined to the input's columns, in the formats that other tools read.

mod formats;

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, RecordBatch, UInt32Array};

pub use self::formats::{Format, write};
use crate::{
    artifact::Map,
    error::{Result, failed, invalid},
    input::Columns,
    matrix::Matrix,
};

const AXES: [&str; 3] = ["x", "y", "z"];

/// The map's `x`, `y`, perhaps `z`, and `center`, then the carried columns.
pub fn join(map: &Map, columns: &Columns) -> Result<RecordBatch> {
    let (points, rows) = (map.positions.rows(), columns.table.num_rows());
    if points != rows {
        return Err(invalid!(
            "the map has {points} rows and the input {rows}, so the map was not made from this input"
        ));
    }
    let centers: ArrayRef = Arc::new(UInt32Array::new(map.centers.clone(), None));
    table(axes(&map.positions).chain([("center".into(), centers)]).chain(named_columns(&columns.table)))
}

fn axes(positions: &Matrix<f32>) -> impl Iterator<Item = (String, ArrayRef)> {
    AXES.iter().take(positions.width()).enumerate().map(|(axis, &name)| {
        let values = positions.values().chunks_exact(positions.width()).map(|point| point[axis]);
        (name.into(), Arc::new(Float32Array::from_iter_values(values)) as ArrayRef)
    })
}

fn named_columns(table: &RecordBatch) -> impl Iterator<Item = (String, ArrayRef)> {
    table.schema_ref().fields().iter().map(|field| field.name().clone()).zip(table.columns().iter().cloned())
}

fn table(columns: impl Iterator<Item = (String, ArrayRef)>) -> Result<RecordBatch> {
    RecordBatch::try_from_iter(columns).map_err(|error| failed!("cannot assemble the result: {error}"))
}
