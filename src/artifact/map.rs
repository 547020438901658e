//! The map, with its snapshots side by side as further columns.

use arrow_array::ArrayRef;
use arrow_buffer::ScalarBuffer;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    columns::{ColumnReader, Extent, axes, below, plain},
    statistics::{spread, spread_by_axis, tally},
    tabular::Tabular,
};
use crate::matrix::Matrix;

/// The result of `layout`, which is the embedding of the input's rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    /// This has a column for each of the map's two or three axes.
    pub positions: Matrix<f32>,
    /// This is the id of each point's nearest center.
    pub centers: ScalarBuffer<u32>,
    /// These are the positions during the descent. There are none unless `layout.snapshot_every` is set.
    pub snapshots: Vec<Snapshot>,
}

/// The positions of the points before one iteration, or after the last.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub iteration: usize,
    pub positions: Matrix<f32>,
    /// These are the attraction and then the repulsion. Each points the way that it moves the point.
    pub forces: Option<[Matrix<f32>; 2]>,
}

/// The prefixes of the columns that hold a snapshot's attraction and repulsion.
pub const FORCES: [&str; 2] = ["attraction_", "repulsion_"];

/// The metadata that says which snapshots a map has.
#[derive(Serialize, Deserialize)]
struct SnapshotList {
    iterations: Vec<usize>,
    forces: bool,
}

impl Snapshot {
    /// Returns `x`, `y` and perhaps `z`, and then the same axes of each force, such as `attraction_x`.
    pub fn columns(&self) -> Vec<(String, ArrayRef)> {
        let mut columns = Vec::new();
        for (matrix, prefix) in [(&self.positions, "")].into_iter().chain(self.forces.iter().flatten().zip(FORCES)) {
            columns.extend(axes(matrix).into_iter().map(|(axis, values)| (format!("{prefix}{axis}"), values)));
        }
        columns
    }
}

fn snapshot_list(snapshots: &[Snapshot]) -> Option<SnapshotList> {
    let forces = snapshots.first()?.forces.is_some();
    Some(SnapshotList { iterations: snapshots.iter().map(|snapshot| snapshot.iteration).collect(), forces })
}

/// Returns the columns of all snapshots. Each name ends with its iteration, as in `x@100`.
fn snapshot_columns(snapshots: &[Snapshot]) -> Vec<(String, ArrayRef)> {
    let named = |snapshot: &Snapshot| {
        let iteration = snapshot.iteration;
        snapshot.columns().into_iter().map(move |(name, values)| (format!("{name}@{iteration}"), values))
    };
    snapshots.iter().flat_map(named).collect()
}

fn read_snapshots(file: &ColumnReader) -> Result<Vec<Snapshot>, String> {
    let Some(SnapshotList { iterations, forces }) = file.parse_details()? else { return Ok(Vec::new()) };
    let read = |iteration: usize| {
        let table = |prefix: &str| file.axes_named(|axis| format!("{prefix}{axis}@{iteration}"));
        let forces = if forces { Some([table(FORCES[0])?, table(FORCES[1])?]) } else { None };
        Ok(Snapshot { iteration, positions: table("")?, forces })
    };
    iterations.into_iter().map(read).collect()
}

impl Tabular for Map {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        [axes(&self.positions), vec![("center", plain(&self.centers))]].concat()
    }

    fn further_columns(&self) -> Vec<(String, ArrayRef)> {
        snapshot_columns(&self.snapshots)
    }

    fn details(&self) -> Value {
        crate::recipe::json(&snapshot_list(&self.snapshots))
    }

    fn read(file: &ColumnReader) -> Result<Self, String> {
        file.expect_rows(file.points)?;
        Ok(Self {
            positions: file.axes()?,
            centers: file.plain("center", below(file.extent.centers))?,
            snapshots: read_snapshots(file)?,
        })
    }

    fn statistics(&self, extent: Extent) -> Value {
        let mut figures = spread_by_axis(&self.positions);
        figures["cluster_sizes"] = spread(tally(&self.centers, extent.centers));
        if !self.snapshots.is_empty() {
            figures["snapshots"] = self.snapshots.len().into();
        }
        figures
    }
}
