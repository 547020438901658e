//! Keeps the points' positions, and their forces if asked, every so many iterations.

use super::Order;
use crate::{
    artifact::Snapshot,
    device::{Device, Points, position_width},
    error::Result,
    settings::LayoutSettings,
};

#[derive(Default)]
pub struct Recorder {
    /// For each snapshot, as the device has them: the positions, then any attractions and repulsions.
    pub values: Vec<f32>,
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
        self.values.extend(device.download(&points.positions)?);
        if settings.snapshot_forces {
            let repulsion = points.repulsion(device.download(&points.normalizer)?[0]);
            self.values.extend(device.download(&points.pull)?.iter().map(|pull| -exaggeration * pull));
            self.values.extend(device.download(&points.push)?.iter().map(|push| repulsion * push));
        }
        Ok(())
    }

    pub fn finish(self, order: &Order, settings: &LayoutSettings) -> Vec<Snapshot> {
        let table_len = order.rows.len() * position_width(settings.dimensions);
        let mut tables = self.values.chunks(table_len).map(|table| order.by_row(table, settings.dimensions));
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
