//! A map's snapshots as one long table.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use arrow_select::concat::concat;
use rayon::prelude::*;

use super::{table, unassembled};
use crate::{
    artifact::{Map, Snapshot},
    error::{Result, invalid},
    input::Column,
};

/// One row for each snapshot and point: `iteration`, `row`, the coordinates, and any forces.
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
    let stack = |(at, (name, _)): (usize, &(String, _))| {
        Ok(Column::new(name, concat(&Vec::from_iter(frames.iter().map(|frame| &*frame[at].1))).map_err(unassembled)?))
    };
    table(first.par_iter().enumerate().map(stack).collect::<Result<_>>()?)
}
