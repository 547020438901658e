//! The gradient descent on the CPU.

mod attract;
mod centers;
mod field;
mod neighbors;
mod pack;
mod pairs;
mod pyramid;
mod sampled;
mod step;
mod stress;
mod sum;
mod view;

use rayon::prelude::*;

use self::view::{PointsView, SplitPoints};
use super::Cpu;
use crate::{
    device::{
        Bounds, CenterWeights, DeviceMatrix, Edges, Forces, Packet, Points, RenumberedCsr, RepulsionPlan, Step,
        StressGradients,
    },
    error::Result,
};

/// Calls a function whose one const parameter is the width of the points' positions.
macro_rules! by_width {
    ($points:ident, $($function:ident)::+($($argument:expr),*)) => {
        match $points.positions.width {
            2 => $($function)::+::<2>($($argument),*),
            _ => $($function)::+::<4>($($argument),*),
        }
    };
}

#[derive(Default)]
pub struct CpuWorkspace {
    pyramid: pyramid::Pyramid,
    pool: sampled::Pool,
}

impl Cpu {
    /// Sets each point's repulsion, and returns Z.
    fn sum_repulsion(
        &self,
        plan: &RepulsionPlan,
        view: PointsView,
        out: &mut DeviceMatrix<Self>,
        workspace: &mut CpuWorkspace,
    ) -> f64 {
        let CpuWorkspace { pyramid, pool } = workspace;
        match *plan {
            RepulsionPlan::AllPairs => by_width!(view, pairs::repel(self.level, view, out)),
            RepulsionPlan::Field(grid) => by_width!(view, field::repel(self.level, grid, view, out, pyramid)),
            RepulsionPlan::Sampled(sample) => by_width!(view, sampled::repel(self.level, sample, view, out, pool)),
        }
    }
}

impl Forces for Cpu {
    type Workspace = CpuWorkspace;

    const ALL_PAIRS_UP_TO: [usize; 2] = [1500, 8000];

    fn pack(
        &self,
        affinities: RenumberedCsr,
        offsets: &DeviceMatrix<Self, u64>,
        count: usize,
    ) -> Result<DeviceMatrix<Self, Packet>> {
        pack::pack(self, affinities, &offsets.values, count)
    }

    fn attract(&self, edges: &Edges<Self>, strength: f32, points: &mut Points<Self>) -> Result<()> {
        let SplitPoints { view, attraction, stiffness, .. } = points.split();
        by_width!(view, attract::attract(self.level, edges, strength, view, attraction, stiffness));
        Ok(())
    }

    fn attract_to_centers(
        &self,
        weights: &CenterWeights<Self>,
        centers: &DeviceMatrix<Self>,
        strength: f32,
        points: &mut Points<Self>,
    ) -> Result<()> {
        by_width!(points, centers::attract_to_centers(weights, centers, strength, points));
        Ok(())
    }

    fn repel(&self, plan: &RepulsionPlan, points: &mut Points<Self>, workspace: &mut CpuWorkspace) -> Result<()> {
        let SplitPoints { view, repulsion, .. } = points.split();
        let normalizer = self.sum_repulsion(plan, view, repulsion, workspace);
        points.normalizer.values[0] = (normalizer * points.normalizer_unit()) as i64;
        Ok(())
    }

    /// The attraction is bound by memory and divides evenly, so it fills the threads that the grid's many short steps
    /// leave idle.
    fn attract_and_repel(
        &self,
        edges: &Edges<Self>,
        strength: f32,
        plan: &RepulsionPlan,
        points: &mut Points<Self>,
        workspace: &mut CpuWorkspace,
    ) -> Result<()> {
        let SplitPoints { view, attraction, stiffness, repulsion } = points.split();
        let attract = || by_width!(view, attract::attract(self.level, edges, strength, view, attraction, stiffness));
        let (normalizer, ()) = rayon::join(|| self.sum_repulsion(plan, view, repulsion, workspace), attract);
        points.normalizer.values[0] = (normalizer * points.normalizer_unit()) as i64;
        Ok(())
    }

    fn repel_neighbors(&self, edges: &Edges<Self>, weight: f32, points: &mut Points<Self>) -> Result<()> {
        let SplitPoints { view, repulsion, .. } = points.split();
        let normalizer = by_width!(view, neighbors::repel(self.level, edges, weight, view, repulsion));
        points.normalizer.values[0] += (normalizer * points.normalizer_unit()) as i64;
        Ok(())
    }

    fn stress(&self, distances: &DeviceMatrix<Self>, clusters: &[f32]) -> Result<Vec<[f32; 4]>> {
        Ok(stress::stress(self.level, distances, clusters))
    }

    fn share_stress(
        &self,
        weights: &CenterWeights<Self>,
        gradients: &StressGradients,
        points: &mut Points<Self>,
    ) -> Result<()> {
        by_width!(points, stress::share_stress(self.level, weights, gradients, points));
        Ok(())
    }

    fn step(&self, step: &Step, points: &mut Points<Self>) -> Result<()> {
        by_width!(points, step::step(self.level, step, points));
        Ok(())
    }

    fn bounds(&self, Points { positions, .. }: &Points<Self>) -> Result<Bounds> {
        let runs = positions.values.par_chunks(1 << 16);
        Ok(runs.map(|run| Bounds::of(run, positions.width)).reduce(|| Bounds::EMPTY, Bounds::union))
    }
}
