//! A map's snapshots as columns: side by side in its artifact, and one below another for the user.

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};

use super::{
    Snapshot,
    columns::{Reader, axes},
};

/// What the names of a snapshot's attraction and repulsion start with.
pub const FORCES: [&str; 2] = ["attraction_", "repulsion_"];

/// The metadata that says which snapshots a map has.
#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    iterations: Vec<usize>,
    forces: bool,
}

impl Snapshot {
    /// `x`, `y` and perhaps `z`, then any `attraction_x`, … and `repulsion_x`, ….
    pub fn columns(&self) -> Vec<(String, ArrayRef)> {
        let tables = [(&self.positions, "")].into_iter().chain(self.forces.iter().flatten().zip(FORCES));
        let named =
            |(table, prefix)| axes(table).into_iter().map(move |(axis, values)| (format!("{prefix}{axis}"), values));
        tables.flat_map(named).collect()
    }
}

pub(super) fn contents(snapshots: &[Snapshot]) -> Option<Contents> {
    let forces = snapshots.first()?.forces.is_some();
    Some(Contents { iterations: snapshots.iter().map(|snapshot| snapshot.iteration).collect(), forces })
}

/// Each name ends with its iteration, as in `x@100`.
pub(super) fn side_by_side(snapshots: &[Snapshot]) -> Vec<(String, ArrayRef)> {
    let named = |snapshot: &Snapshot| {
        let iteration = snapshot.iteration;
        snapshot.columns().into_iter().map(move |(name, values)| (format!("{name}@{iteration}"), values))
    };
    snapshots.iter().flat_map(named).collect()
}

pub(super) fn read(file: &Reader) -> Result<Vec<Snapshot>, String> {
    let Some(Contents { iterations, forces }) = file.details()? else { return Ok(Vec::new()) };
    let read = |iteration: usize| {
        let table = |prefix: &str| file.axes_named(|axis| format!("{prefix}{axis}@{iteration}"));
        let forces = if forces { Some([table(FORCES[0])?, table(FORCES[1])?]) } else { None };
        Ok(Snapshot { iteration, positions: table("")?, forces })
    };
    iterations.into_iter().map(read).collect()
}
