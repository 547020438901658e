//! A map's snapshots as one long table.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use arrow_select::concat::concat;
use rayon::prelude::*;

use super::table::{assemble, assembly_error};
use crate::{
    artifact::{Map, Snapshot},
    error::{Result, invalid},
    input::Column,
};

/// Returns a table with a row for each snapshot and point. Its columns are `iteration`, `row`, the coordinates, and any
/// forces that were recorded.
pub fn snapshots(map: &Map) -> Result<RecordBatch> {
    let points = map.positions.rows();
    let rows: ArrayRef = Arc::new(UInt32Array::from_iter_values(0..points as u32));
    let frame = |snapshot: &Snapshot| {
        let iteration: ArrayRef = Arc::new(UInt32Array::from_value(snapshot.iteration as u32, points));
        [vec![("iteration".into(), iteration), ("row".into(), rows.clone())], snapshot.columns()].concat()
    };
    let frames: Vec<Vec<(String, ArrayRef)>> = map.snapshots.par_iter().map(frame).collect();
    let first =
        frames.first().ok_or_else(|| invalid!("the map has no snapshots: make it with layout.snapshot_every set"))?;
    let concatenated = |column: usize| {
        let (name, _) = &first[column];
        let parts = Vec::from_iter(frames.iter().map(|frame| &*frame[column].1));
        Ok(Column::new(name, concat(&parts).map_err(assembly_error)?))
    };
    assemble((0..first.len()).into_par_iter().map(concatenated).collect::<Result<_>>()?)
}
