//! The optimiser: momentum, with each point's step scaled by its stiffness.

use super::{carry::Anchoring, grid::Planner};
use crate::{
    device::{Bounds, Device, Edges, Points, Repulsion, Step, position_width},
    error::{Result, failed},
    settings::LayoutSettings,
    stage::Monitor,
};

/// The carry is worked out afresh this often, and only then is the state whole without it.
const PERIOD: usize = 5;
/// Keeps a point with no pull from taking an endless step.
const SOFTENING: f32 = 0.01;
const LONGEST_STEP: f32 = 5.0;

pub struct Descent<'a, D: Device> {
    pub device: &'a D,
    pub settings: &'a LayoutSettings,
    pub edges: Edges<D>,
    pub anchoring: Option<Anchoring<D>>,
}

impl<D: Device> Descent<'_, D> {
    /// Moves the points from `start`, or from the last checkpoint, and returns where they end.
    pub fn run(&self, start: Vec<f32>, monitor: &dyn Monitor) -> Result<Vec<f32>> {
        let Self { device, settings, .. } = *self;
        let saved = monitor.restore();
        let positions = saved.as_ref().map_or(start.as_slice(), |parts| parts[1].typed_data());
        let width = position_width(settings.dimensions);
        let mut points = Points::new(device, positions, settings.dimensions, settings.tail as f32)?;
        let (mut bounds, mut first) = (Bounds::of(positions, width), 0);
        if let Some(parts) = saved {
            first = parts[0].typed_data::<u64>()[0] as usize;
            points.velocities = device.upload(parts[2].typed_data(), width)?;
        }
        drop(start);

        let (mut planner, mut workspace) = (Planner::new(points.count(), settings), D::Workspace::default());
        for iteration in first..settings.iterations {
            let step = schedule(settings, iteration);
            if iteration.is_multiple_of(PERIOD) {
                if iteration > first && monitor.checkpoint_due() {
                    self.save(iteration, &points, monitor)?;
                }
                if let Some(anchoring) = self.anchoring.as_ref().filter(|_| step.carry > 0.0) {
                    anchoring.set_drift(device, &mut points)?;
                }
            }
            device.attract(&self.edges, &mut points)?;
            let repulsion = if points.count() <= D::ALL_PAIRS_UP_TO {
                Repulsion::AllPairs
            } else {
                Repulsion::Field(planner.grid(&bounds))
            };
            device.repel(&repulsion, &mut points, &mut workspace)?;
            bounds = device.step(&step, &mut points)?;
            if !(0..settings.dimensions).all(|axis| bounds.extent(axis).is_finite()) {
                return Err(failed!(
                    "the layout became non-finite at iteration {iteration}: lower layout.step or layout.momentum"
                ));
            }
            monitor.advance(iteration + 1, settings.iterations);
        }
        device.download(&points.positions)
    }

    fn save(&self, iteration: usize, points: &Points<D>, monitor: &dyn Monitor) -> Result<()> {
        let (positions, velocities) =
            (self.device.download(&points.positions)?, self.device.download(&points.velocities)?);
        monitor.save(&[
            &(iteration as u64).to_ne_bytes(),
            bytemuck::cast_slice(&positions),
            bytemuck::cast_slice(&velocities),
        ])
    }
}

/// Exaggeration gathers the clusters and fades; high momentum then lets the map expand, and low momentum settles it.
fn schedule(settings: &LayoutSettings, iteration: usize) -> Step {
    let progress = iteration as f64 / settings.iterations as f64;
    let fade = ((progress - 0.1) / 0.3).clamp(0.0, 1.0);
    let momentum = match progress {
        ..0.1 => settings.momentum.min(0.9),
        ..0.95 => settings.momentum,
        _ => settings.momentum.min(0.8),
    };
    Step {
        exaggeration: (settings.early_exaggeration.powf(1.0 - fade) * settings.exaggeration.powf(fade)) as f32,
        momentum: momentum as f32,
        rate: settings.step as f32,
        carry: if progress < 0.8 { settings.anchor_carry as f32 } else { 0.0 },
        softening: SOFTENING,
        limit: LONGEST_STEP,
    }
}
