//! The optimiser's loop: sum the forces, take a step.

use super::{
    clusters::Clusters,
    grid::Planner,
    schedule::{Phase, phase},
    snapshots::Recorder,
};
use crate::{
    device::{Batch, Bounds, Device, Edges, Points, Repulsion, Table, position_width, sample_weight},
    error::{Result, failed},
    random::{Purpose, Random},
    settings::{LayoutSettings, Optimizer, RepulsionMethod},
    stage::Monitor,
};

/// The carry is worked out afresh this often, and only then is the state whole without it.
const PERIOD: usize = 5;
/// SGD moves the points in this many shuffled batches an iteration, and keeps this share of Z from one to the next.
const SGD_BATCHES: u32 = 16;
const SGD_MEMORY: f64 = 0.9;

pub struct Descent<'a, D: Device> {
    pub device: &'a D,
    pub settings: &'a LayoutSettings,
    pub edges: Edges<D>,
    pub clusters: Option<Clusters<D>>,
}

/// All that changes as the descent goes on.
struct State<D: Device> {
    iteration: usize,
    points: Points<D>,
    bounds: Bounds,
    /// SGD's running mean of Z, in the device's fixed point.
    normalizer: i64,
    snapshots: Recorder,
    planner: Planner,
    workspace: D::Workspace,
}

impl<D: Device> Descent<'_, D> {
    /// Moves the points from `start`, or from the last checkpoint, and returns where they end.
    pub fn run(&self, start: Vec<f32>, monitor: &dyn Monitor) -> Result<(Vec<f32>, Recorder)> {
        let mut state = self.begin(start, monitor)?;
        let (first, last) = (state.iteration, self.settings.iterations);
        loop {
            let (iteration, phase) = (state.iteration, phase(self.settings, state.iteration));
            if iteration.is_multiple_of(PERIOD) && (first + 1..last).contains(&iteration) && monitor.checkpoint_due() {
                self.save(&state, monitor)?;
            }
            let carry = iteration.is_multiple_of(PERIOD) && phase.step.carry > 0.0;
            let centers = match &self.clusters {
                Some(clusters) => clusters.update(self.device, &mut state.points, carry, &phase)?,
                None => None,
            };
            if Recorder::due(self.settings, iteration) {
                if self.settings.snapshot_forces {
                    self.sum_forces(&mut state, &phase, centers.as_ref(), Batch::whole(self.key(iteration)))?;
                }
                state.snapshots.record(self.device, &state.points, self.settings, phase.step.exaggeration)?;
            }
            if iteration == last {
                return Ok((self.device.download(&state.points.positions)?, state.snapshots));
            }
            self.iterate(&mut state, &phase, centers.as_ref())?;
            monitor.advance(state.iteration, last);
        }
    }

    fn iterate(&self, state: &mut State<D>, phase: &Phase, centers: Option<&Table<D>>) -> Result<()> {
        let count = if self.settings.optimizer == Optimizer::Sgd { SGD_BATCHES } else { 1 };
        for index in 0..count {
            self.sum_forces(state, phase, centers, Batch { key: self.key(state.iteration), index, count })?;
            if count > 1 {
                self.smooth_normalizer(state)?;
            }
            state.bounds = self.device.step(&phase.step, &mut state.points)?;
            if !(0..self.settings.dimensions).all(|axis| state.bounds.extent(axis).is_finite()) {
                let iteration = state.iteration;
                return Err(failed!(
                    "the layout became non-finite at iteration {iteration}: lower layout.step or layout.momentum"
                ));
            }
        }
        state.iteration += 1;
        Ok(())
    }

    fn key(&self, iteration: usize) -> u32 {
        Random::new(self.settings.seed, Purpose::Iteration).bits(iteration) as u32
    }

    fn sum_forces(&self, state: &mut State<D>, phase: &Phase, centers: Option<&Table<D>>, batch: Batch) -> Result<()> {
        let (Self { device, settings, edges, .. }, points) = (self, &mut state.points);
        points.batch = batch;
        // A neighbour counts as so many of the others: of the sampled ones, each of which stands for many.
        let mut neighbor_weight = settings.neighbor_repulsion as f32;
        let how = match settings.repulsion {
            RepulsionMethod::Field if points.count() <= D::ALL_PAIRS_UP_TO[settings.dimensions - 2] => {
                Repulsion::AllPairs
            }
            RepulsionMethod::Field => Repulsion::Field(state.planner.grid(&state.bounds)),
            RepulsionMethod::Sampled => {
                neighbor_weight *= sample_weight(points.count(), settings.negatives as u32);
                Repulsion::Sampled(settings.negatives as u32)
            }
            // An empty sample clears the pushes, which the neighbours may then add to.
            RepulsionMethod::Off => Repulsion::Sampled(0),
        };
        device.attract_and_repel((edges, phase.neighbor_pull), &how, points, &mut state.workspace)?;
        if let Some((clusters, centers)) = self.clusters.as_ref().zip(centers) {
            device.tether(&clusters.ties, centers, phase.center_pull, points)?;
        }
        if neighbor_weight > 0.0 {
            device.repel_neighbors(edges, neighbor_weight, points)?;
        }
        Ok(())
    }

    fn smooth_normalizer(&self, state: &mut State<D>) -> Result<()> {
        let latest = self.device.download(&state.points.normalizer)?[0];
        // A small input's batch may be empty, and then it says nothing of Z.
        state.normalizer = match (state.normalizer, latest) {
            (0, only) | (only, 0) => only,
            (mean, latest) => (SGD_MEMORY * mean as f64 + (1.0 - SGD_MEMORY) * latest as f64) as i64,
        };
        state.points.normalizer = self.device.upload(&[state.normalizer], 1)?;
        Ok(())
    }

    fn begin(&self, start: Vec<f32>, monitor: &dyn Monitor) -> Result<State<D>> {
        let (device, settings, saved) = (self.device, self.settings, monitor.restore());
        let (width, positions) =
            (position_width(settings.dimensions), saved.as_ref().map_or(&*start, |parts| parts[1].typed_data()));
        let points = Points::new(device, positions, settings.dimensions, settings.tail as f32)?;
        let (bounds, planner) = (Bounds::of(positions, width), Planner::new(points.count(), settings));
        let (snapshots, workspace) = Default::default();
        let mut state = State { iteration: 0, points, bounds, normalizer: 0, snapshots, planner, workspace };
        if let Some([counters, _, velocities, gains, snapshots]) = saved.as_deref() {
            (state.iteration, state.normalizer) =
                (counters.typed_data::<i64>()[0] as usize, counters.typed_data::<i64>()[1]);
            state.points.velocities = device.upload(velocities.typed_data(), width)?;
            state.points.gains = device.upload(gains.typed_data(), width)?;
            state.snapshots.values = snapshots.typed_data().to_vec();
        } else if settings.optimizer == Optimizer::Gains {
            state.points.gains = device.build(state.points.count(), width, |_, gains| gains.fill(1.0))?;
        }
        Ok(state)
    }

    fn save(&self, state: &State<D>, monitor: &dyn Monitor) -> Result<()> {
        let Points { positions, velocities, gains, .. } = &state.points;
        let tables =
            [self.device.download(positions)?, self.device.download(velocities)?, self.device.download(gains)?];
        let floats = tables.iter().chain([&state.snapshots.values]).map(|values| bytemuck::cast_slice(values));
        let counters = [state.iteration as i64, state.normalizer];
        monitor.save(&[bytemuck::cast_slice(&counters)].into_iter().chain(floats).collect::<Vec<_>>())
    }
}
