//! The assembly of columns into an Arrow table.

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, Schema};

use crate::{
    artifact,
    error::{Error, Result, failed},
    input::Column,
    matrix::Matrix,
};

/// Returns the columns `x` and `y`, and `z` for a 3D map.
pub fn axis_columns(positions: &Matrix<f32>) -> Vec<Column> {
    artifact::axes(positions).into_iter().map(|(name, axis)| Column::new(name, axis)).collect()
}

pub fn assemble(columns: Vec<Column>) -> Result<RecordBatch> {
    let schema = Schema::new(Vec::from_iter(columns.iter().map(Column::field)));
    RecordBatch::try_new(schema.into(), columns.into_iter().map(|column| column.values).collect())
        .map_err(assembly_error)
}

pub fn assembly_error(error: ArrowError) -> Error {
    failed!("cannot assemble the result: {error}")
}
