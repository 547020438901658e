//! Keeps the points' positions, and their forces if asked, every so many iterations.

use rayon::prelude::*;

use super::Order;
use crate::{
    artifact::Snapshot,
    device::{Device, Points},
    error::Result,
    settings::LayoutSettings,
};

#[derive(Default)]
pub struct Recorder {
    /// For each snapshot, as the device has them: the positions, then any attractions and repulsions.
    pub tables: Vec<Vec<f32>>,
}

impl Recorder {
    pub fn due(settings: &LayoutSettings, iteration: usize) -> bool {
        settings.snapshot_every > 0
            && (iteration.is_multiple_of(settings.snapshot_every) || iteration == settings.iterations)
    }

    pub fn record<D: Device>(
        &mut self,
        device: &D,
        points: &Points<D>,
        settings: &LayoutSettings,
        exaggeration: f32,
    ) -> Result<()> {
        self.tables.push(device.download(&points.positions)?);
        if settings.snapshot_forces {
            let repulsion = points.repulsion_factor(device.download(&points.normalizer)?[0]);
            for (table, factor) in [(&points.attraction, -exaggeration), (&points.repulsion, repulsion)] {
                let mut force = device.download(table)?;
                force.par_iter_mut().with_min_len(1 << 16).for_each(|value| *value *= factor);
                self.tables.push(force);
            }
        }
        Ok(())
    }

    pub fn finish(self, order: &Order, settings: &LayoutSettings) -> Vec<Snapshot> {
        let mut tables = self.tables.into_iter().map(|table| order.by_row(&table, settings.dimensions));
        let mut next = || tables.next().expect("each snapshot that was due was recorded");
        let iterations = (0..=settings.iterations).filter(|&iteration| Self::due(settings, iteration));
        iterations
            .map(|iteration| Snapshot {
                iteration,
                positions: next(),
                forces: settings.snapshot_forces.then(|| [next(), next()]),
            })
            .collect()
    }
}
