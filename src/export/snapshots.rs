//! A map's snapshots as one long table.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use arrow_select::concat::concat_batches;

use super::{table, unassembled};
use crate::{
    artifact::{Map, Snapshot},
    error::{Result, invalid},
};

/// One row for each snapshot and point: `iteration`, `row`, the coordinates, and any forces.
pub fn snapshots(map: &Map) -> Result<RecordBatch> {
    let points = map.positions.rows();
    let rows: ArrayRef = Arc::new(UInt32Array::from_iter_values(0..points as u32));
    let frame = |snapshot: &Snapshot| {
        let iteration: ArrayRef = Arc::new(UInt32Array::from_value(snapshot.iteration as u32, points));
        table([vec![("iteration".into(), iteration), ("row".into(), rows.clone())], snapshot.columns()].concat())
    };
    let frames = map.snapshots.iter().map(frame).collect::<Result<Vec<_>>>()?;
    let none = || invalid!("the map has no snapshots: make it with layout.snapshot_every set");
    concat_batches(frames.first().ok_or_else(none)?.schema_ref(), &frames).map_err(unassembled)
}
