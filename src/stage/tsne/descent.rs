//! The optimiser's loop: sum the forces, take a step.

use bytemuck::{Pod, Zeroable};

use super::{
    LayoutParameters, Repulsion,
    clusters::Clusters,
    grid::{GridPlanner, Precision},
    schedule::{Phase, eased_exaggeration, phase, stretching},
    settings::Update,
    snapshots::SnapshotRecorder,
    stretch::Stretcher,
};
use crate::{
    device::{
        Bounds, Device, DeviceMatrix, Edges, MiniBatch, NegativeSample, Points, RepulsionPlan, Stretch, position_width,
    },
    error::{Result, failed},
    random::{Purpose, Random},
    stage::Monitor,
};

/// The stretch and the gradient of the clusters' stress are worked out afresh this often.
const PERIOD: usize = 5;
/// This often the state is whole without those and without the last repulsion, so that it can be saved.
const WHOLE_PERIOD: usize = 2 * PERIOD;
/// Points would swing under a repulsion that is an iteration old where exaggeration × Z / N is under this, since a few
/// close ones then push hard.
const LEAST_STEADY_CROWDING: f64 = 100.0;
/// So would a map that is so compact that Z / N² is over this, and the clusters of one with fewer points than this.
const MOST_STEADY_SIMILARITY: f64 = 0.05;
const LEAST_STEADY_POINTS: usize = 50_000;
/// SGD moves the points in this many shuffled batches an iteration.
const SGD_BATCHES: u32 = 16;

pub struct Descent<'a, D: Device> {
    pub device: &'a D,
    pub parameters: &'a LayoutParameters,
    pub edges: Edges<D>,
    pub clusters: Option<Clusters<D>>,
}

/// All that changes as the descent goes on.
struct DescentState<D: Device> {
    iteration: usize,
    measured: Measured,
    stretch: Stretch,
    points: Points<D>,
    snapshots: SnapshotRecorder,
    planner: GridPlanner,
    workspace: D::Workspace,
}

/// What earlier iterations have found out about the map.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Measured {
    /// This is Z / N, which is about the number of points that are close to each.
    crowding: f64,
    /// The early exaggeration that the map bears.
    early_exaggeration: f64,
}

impl<D: Device> Descent<'_, D> {
    /// Moves the points from `start`, or from the last checkpoint, and returns where they end.
    pub fn run(&self, start: Vec<f32>, monitor: &dyn Monitor) -> Result<(Vec<f32>, SnapshotRecorder)> {
        let mut state = self.begin(start, monitor)?;
        let (first, last) = (state.iteration, self.parameters.iterations);
        let (stretching, stretcher) = (stretching(self.parameters), Stretcher::new(self.device, state.points.count())?);
        loop {
            let iteration = state.iteration;
            let keeps_repulsion = self.keeps_repulsion(&state);
            if (first + 1..stretching.end).contains(&iteration) {
                self.measure(&mut state, keeps_repulsion)?;
            }
            let mut phase = phase(self.parameters, iteration, state.measured.early_exaggeration);
            if iteration.is_multiple_of(WHOLE_PERIOD) && (first + 1..last).contains(&iteration) {
                self.bounds(&state)?;
                if monitor.checkpoint_due() {
                    self.save(&state, monitor)?;
                }
            }
            let renews_stress = iteration.is_multiple_of(PERIOD) && phase.step.stress_weight > 0.0;
            let centers = match &self.clusters {
                Some(clusters) => clusters.update(self.device, &mut state.points, renews_stress, &phase)?,
                None => None,
            };
            if SnapshotRecorder::due(self.parameters, iteration) {
                if SnapshotRecorder::has_forces(self.parameters) {
                    self.sum_forces(&mut state, &phase, centers.as_ref(), MiniBatch::WHOLE, keeps_repulsion)?;
                }
                state.snapshots.record(self.device, &state.points, self.parameters, phase.step.exaggeration)?;
            }
            if iteration == last {
                self.bounds(&state)?;
                return Ok((self.device.download(&state.points.positions)?, state.snapshots));
            }
            if stretching.contains(&iteration) {
                if iteration == stretching.start || iteration.is_multiple_of(PERIOD) {
                    let (crowding, remaining) = (state.measured.crowding, stretching.end - iteration);
                    state.stretch = stretcher.plan(self.device, &state.points, self.parameters, crowding, remaining)?;
                }
                phase.step.stretch = state.stretch;
            }
            let count = if matches!(self.parameters.update, Update::Sgd) { SGD_BATCHES } else { 1 };
            for index in 0..count {
                // The repulsion changes slowly, so an iteration's first mini-batch sums it for all.
                let batch = MiniBatch { key: self.key(Purpose::Batches, &state), index, count };
                self.sum_forces(&mut state, &phase, centers.as_ref(), batch, keeps_repulsion || index > 0)?;
                self.device.step(&phase.step, &mut state.points)?;
            }
            state.iteration += 1;
            monitor.advance(state.iteration, last)?;
        }
    }

    /// While the grid is rough, every second iteration uses the repulsion of the one before, if the map bears that.
    fn keeps_repulsion(&self, DescentState { iteration, measured, points, .. }: &DescentState<D>) -> bool {
        let phase = phase(self.parameters, *iteration, measured.early_exaggeration);
        let is_steady = measured.crowding * f64::from(phase.step.exaggeration) >= LEAST_STEADY_CROWDING
            && measured.crowding <= MOST_STEADY_SIMILARITY * points.count() as f64
            && points.count() >= LEAST_STEADY_POINTS;
        iteration % 2 == 1 && phase.grid_precision == Precision::Rough && self.has_grid(points) && is_steady
    }

    fn has_grid(&self, points: &Points<D>) -> bool {
        self.parameters.repulsion == Repulsion::Field && points.count() > D::ALL_PAIRS_UP_TO[points.dimensions - 2]
    }

    /// Returns the box around the map, which must be finite. This waits for the device.
    fn bounds(&self, DescentState { iteration, points, .. }: &DescentState<D>) -> Result<Bounds> {
        let bounds = self.device.bounds(points)?;
        if !(0..points.dimensions).all(|axis| bounds.extent(axis).is_finite()) {
            return Err(failed!(
                "the layout became non-finite by iteration {iteration}: lower layout.step or layout.momentum"
            ));
        }
        Ok(bounds)
    }

    /// Reads the last Z, unless the next iteration can do that. The paper's optimizers keep the exaggeration that they
    /// are given.
    fn measure(&self, state: &mut DescentState<D>, keeps_repulsion: bool) -> Result<()> {
        let DescentState { iteration, measured, points, .. } = state;
        if !keeps_repulsion {
            measured.crowding = points.crowding(self.device)?;
        }
        if *iteration < self.parameters.early_iterations && matches!(self.parameters.update, Update::Scaled { .. }) {
            let mean_similarity = measured.crowding / points.count() as f64;
            measured.early_exaggeration = eased_exaggeration(self.parameters, *iteration, mean_similarity);
        }
        Ok(())
    }

    fn key(&self, purpose: Purpose, state: &DescentState<D>) -> u32 {
        Random::new(self.parameters.seed, purpose).bits(state.iteration) as u32
    }

    /// Sums the attraction on a mini-batch, and the repulsion on all points unless that is kept.
    fn sum_forces(
        &self,
        state: &mut DescentState<D>,
        phase: &Phase,
        centers: Option<&DeviceMatrix<D>>,
        batch: MiniBatch,
        keeps_repulsion: bool,
    ) -> Result<()> {
        state.points.batch = batch;
        match keeps_repulsion {
            false => self.attract_and_repel(state, phase)?,
            true => self.device.attract(&self.edges, phase.neighbor_attraction, &mut state.points)?,
        }
        let Some((clusters, centers)) = self.clusters.as_ref().zip(centers) else { return Ok(()) };
        self.device.attract_to_centers(&clusters.center_weights, centers, phase.center_attraction, &mut state.points)
    }

    fn attract_and_repel(&self, state: &mut DescentState<D>, phase: &Phase) -> Result<()> {
        let (Self { device, parameters, edges, .. }, count) = (self, state.points.count());
        let key = self.key(Purpose::Negatives, state);
        let sample = |size| NegativeSample::new(count, size, key);
        let (plan, weight) = match parameters.repulsion {
            Repulsion::Field if self.has_grid(&state.points) => {
                let bounds = self.bounds(state)?;
                (RepulsionPlan::Field(state.planner.grid(&bounds, phase.grid_shift, phase.grid_precision)), 1.0)
            }
            Repulsion::Field => (RepulsionPlan::AllPairs, 1.0),
            Repulsion::Sampled { negatives } => (RepulsionPlan::Sampled(sample(negatives)), sample(negatives).weight()),
            // An empty sample clears the repulsion, which the neighbours may then add to.
            Repulsion::Off => (RepulsionPlan::Sampled(sample(0)), 1.0),
        };
        device.attract_and_repel(edges, phase.neighbor_attraction, &plan, &mut state.points, &mut state.workspace)?;
        if parameters.neighbor_repulsion > 0.0 {
            // A neighbour counts as so many of the others: of the sampled ones, each of which stands for many.
            device.repel_neighbors(edges, weight * parameters.neighbor_repulsion as f32, &mut state.points)?;
        }
        Ok(())
    }

    fn begin(&self, start: Vec<f32>, monitor: &dyn Monitor) -> Result<DescentState<D>> {
        let (device, parameters, saved) = (self.device, self.parameters, monitor.restore());
        let (width, positions) =
            (position_width(parameters.dimensions), saved.as_ref().map_or(&*start, |parts| parts[2].typed_data()));
        let points = Points::new(device, positions, parameters.dimensions, parameters.dof as f32)?;
        let planner = GridPlanner::new(points.count(), parameters.dimensions, parameters.dof);
        let mut state = DescentState {
            iteration: 0,
            measured: Measured { crowding: 0.0, early_exaggeration: parameters.early_exaggeration },
            stretch: Stretch::default(),
            points,
            snapshots: SnapshotRecorder::default(),
            planner,
            workspace: D::Workspace::default(),
        };
        if let Some([iteration, measured, _, velocities, gains, snapshots @ ..]) = saved.as_deref() {
            state.iteration = iteration.typed_data::<u64>()[0] as usize;
            state.measured = bytemuck::pod_read_unaligned(measured);
            state.points.velocities = device.upload(velocities.typed_data(), width)?;
            state.points.gains = device.upload(gains.typed_data(), width)?;
            state.snapshots.tables = snapshots.iter().map(|table| table.typed_data().to_vec()).collect();
        } else if matches!(parameters.update, Update::Gains { .. }) {
            state.points.gains = device.build(state.points.count(), width, |_, gains| gains.fill(1.0))?;
        }
        Ok(state)
    }

    fn save(&self, state: &DescentState<D>, monitor: &dyn Monitor) -> Result<()> {
        let Points { positions, velocities, gains, .. } = &state.points;
        let tables =
            [self.device.download(positions)?, self.device.download(velocities)?, self.device.download(gains)?];
        let floats = tables.iter().chain(&state.snapshots.tables).map(|values| bytemuck::cast_slice(values));
        let iteration = state.iteration as u64;
        let scalars = [bytemuck::bytes_of(&iteration), bytemuck::bytes_of(&state.measured)];
        monitor.save(&scalars.into_iter().chain(floats).collect::<Vec<_>>())
    }
}
