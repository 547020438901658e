//! Keeps the points' positions, and their forces if asked, every so many iterations.

use rayon::prelude::*;

use super::{LayoutParameters, Order};
use crate::{
    artifact::Snapshot,
    device::{Device, Points},
    error::Result,
};

#[derive(Default)]
pub struct SnapshotRecorder {
    /// For each snapshot, as the device has them: the positions, then any attractions and repulsions.
    pub tables: Vec<Vec<f32>>,
}

impl SnapshotRecorder {
    pub fn due(parameters: &LayoutParameters, iteration: usize) -> bool {
        parameters
            .snapshots
            .is_some_and(|each| iteration.is_multiple_of(each.every) || iteration == parameters.iterations)
    }

    pub fn has_forces(parameters: &LayoutParameters) -> bool {
        parameters.snapshots.is_some_and(|each| each.has_forces)
    }

    pub fn record<D: Device>(
        &mut self,
        device: &D,
        points: &Points<D>,
        parameters: &LayoutParameters,
        exaggeration: f32,
    ) -> Result<()> {
        self.tables.push(device.download(&points.positions)?);
        if Self::has_forces(parameters) {
            let repulsion = points.repulsion_factor(device.download(&points.normalizer)?[0]);
            for (table, factor) in [(&points.attraction, -exaggeration), (&points.repulsion, repulsion)] {
                let mut force = device.download(table)?;
                force.par_iter_mut().with_min_len(1 << 16).for_each(|value| *value *= factor);
                self.tables.push(force);
            }
        }
        Ok(())
    }

    pub fn finish(self, order: &Order, parameters: &LayoutParameters) -> Vec<Snapshot> {
        let mut tables = self.tables.into_iter().map(|table| order.by_row(&table, parameters.dimensions));
        let mut next = || tables.next().expect("each snapshot that was due was recorded");
        let iterations = (0..=parameters.iterations).filter(|&iteration| Self::due(parameters, iteration));
        iterations
            .map(|iteration| Snapshot {
                iteration,
                positions: next(),
                forces: Self::has_forces(parameters).then(|| [next(), next()]),
            })
            .collect()
    }
}
