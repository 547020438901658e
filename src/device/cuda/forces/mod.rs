//! The gradient descent on the GPU.

mod field;
mod points;
mod pyramid;
mod sampled;

use super::{
    Cuda,
    arguments::{
        ATTRACT, ATTRACT_TO_CENTERS, AttractArguments, BOUND, BoundArguments, CentersArguments, NeighborsArguments,
        PACK_EDGES, PAIRS, PackArguments, REPEL_NEIGHBORS, SHARE_STRESS, STEP, STRESS, ShareStressArguments,
        StepArguments, StressArguments,
    },
};
use crate::{
    device::{
        Bounds, CenterWeights, DeviceMatrix, Edges, Forces, Packet, Points, RenumberedCsr, RepulsionPlan, Step,
        StressGradients, cuda::kernel::Launch, memory::DeviceMemory,
    },
    error::Result,
};

/// The size of a block for the kernels that gain by long runs of consecutive points.
const LARGE_BLOCK: usize = 1024;

#[derive(Default)]
pub struct CudaWorkspace {
    pyramid: Option<pyramid::DevicePyramid>,
    pool: Option<DeviceMatrix<Cuda>>,
}

impl Forces for Cuda {
    type Workspace = CudaWorkspace;

    const ALL_PAIRS_UP_TO: [usize; 2] = [8192, 16_384];

    /// The affinities reach the GPU in their own order, a range of rows at a time.
    fn pack(
        &self,
        affinities: RenumberedCsr,
        starts: &DeviceMatrix<Self, u64>,
        count: usize,
    ) -> Result<DeviceMatrix<Self, Packet>> {
        let (packets, ranks) = (self.matrix(count, 1)?, self.upload(affinities.ranks, 1)?);
        for rows in self.row_ranges(affinities.offsets) {
            let entries = affinities.offsets[rows.start] as usize..affinities.offsets[rows.end] as usize;
            let offsets = self.upload(&affinities.offsets[rows.start..=rows.end], 1)?;
            let columns = self.upload(&affinities.columns[entries.clone()], 1)?;
            let weights = self.build(entries.len(), 1, |first, run: &mut [u16]| {
                let weights = &affinities.weights[entries.start + first..];
                run.iter_mut().zip(weights).for_each(|(out, &weight)| *out = Packet::weight(weight));
            })?;
            let arguments = PackArguments {
                offsets: offsets.input(),
                columns: columns.input(),
                weights: weights.input(),
                ranks: ranks.input(),
                starts: starts.input(),
                packets: packets.output(),
                first_row: rows.start as u32,
                count: rows.len() as u32,
            };
            self.launch(&PACK_EDGES, Launch::warps(rows.len()), arguments)?;
        }
        Ok(packets)
    }

    fn attract(&self, edges: &Edges<Self>, strength: f32, points: &mut Points<Self>) -> Result<()> {
        edges.check(&points.positions);
        // Four threads share a point. A block's run is as long as still leaves each multiprocessor several blocks.
        let at_once = LARGE_BLOCK / 4;
        let block_points = (points.count() / (8 * self.multiprocessors * at_once)).clamp(1, 8) * at_once;
        let arguments = AttractArguments {
            points: points.arguments(),
            offsets: edges.offsets.input(),
            packets: edges.packets.input(),
            hubs: edges.hubs.input(),
            hub_count: edges.hubs.rows as u32,
            hub_packets: edges.hub_packets as u32,
            block_points: block_points as u32,
            strength,
        };
        let blocks = edges.hubs.rows + points.count().div_ceil(block_points);
        self.launch(points.kernel(&ATTRACT), Launch::blocks(blocks, LARGE_BLOCK), arguments)
    }

    fn attract_to_centers(
        &self,
        weights: &CenterWeights<Self>,
        centers: &DeviceMatrix<Self>,
        strength: f32,
        points: &mut Points<Self>,
    ) -> Result<()> {
        let arguments = CentersArguments {
            points: points.arguments(),
            center_weights: weights.input(),
            centers: centers.input(),
            width: weights.width as u32,
            strength,
        };
        self.launch(points.kernel(&ATTRACT_TO_CENTERS), Launch::threads(points.count()), arguments)
    }

    fn repel(&self, plan: &RepulsionPlan, points: &mut Points<Self>, workspace: &mut CudaWorkspace) -> Result<()> {
        points.normalizer.values.fill(0)?;
        match *plan {
            RepulsionPlan::AllPairs => {
                self.launch(points.kernel(&PAIRS), Launch::warps(points.count()), points.arguments())
            }
            RepulsionPlan::Field(grid) => field::repel(self, grid, points, &mut workspace.pyramid),
            RepulsionPlan::Sampled(sample) => sampled::repel(self, sample, points, &mut workspace.pool),
        }
    }

    fn repel_neighbors(&self, edges: &Edges<Self>, weight: f32, points: &mut Points<Self>) -> Result<()> {
        let (offsets, packets) = (edges.offsets.input(), edges.packets.input());
        let arguments = NeighborsArguments { points: points.arguments(), offsets, packets, weight };
        self.launch(points.kernel(&REPEL_NEIGHBORS), Launch::threads(Packet::EDGES * points.count()), arguments)
    }

    fn stress(&self, distances: &DeviceMatrix<Self>, clusters: &[f32]) -> Result<Vec<[f32; 4]>> {
        let (clusters, out) = (self.upload(clusters, 1)?, self.matrix(distances.rows, 4)?);
        let arguments = StressArguments {
            distances: distances.input(),
            clusters: clusters.input(),
            out: out.output(),
            count: distances.rows as u32,
            width: distances.width as u32,
        };
        self.launch(&STRESS, Launch::warps(distances.rows), arguments)?;
        Ok(self.download(&out)?.as_chunks().0.to_vec())
    }

    fn share_stress(
        &self,
        weights: &CenterWeights<Self>,
        gradients: &StressGradients,
        points: &mut Points<Self>,
    ) -> Result<()> {
        let clusters = self.upload(&gradients.clusters, 1)?;
        let arguments = ShareStressArguments {
            points: points.arguments(),
            center_weights: weights.input(),
            clusters: clusters.input(),
            width: weights.width as u32,
            falloff: gradients.falloff,
        };
        self.launch(points.kernel(&SHARE_STRESS), Launch::threads(points.count()), arguments)
    }

    fn step(&self, step: &Step, points: &mut Points<Self>) -> Result<()> {
        let arguments = StepArguments { points: points.arguments(), step: *step };
        self.launch(points.kernel(&STEP), Launch::threads(points.count()), arguments)
    }

    fn bounds(&self, points: &Points<Self>) -> Result<Bounds> {
        let blocks = points.count().div_ceil(4 * LARGE_BLOCK).min(self.multiprocessors);
        // The blocks write their boxes straight into pinned memory.
        let mut staging = self.staging();
        let buffer = &mut staging.buffers(0)?[0];
        let arguments = BoundArguments {
            positions: points.positions.input(),
            boxes: buffer.pointer(blocks)?,
            count: points.count() as u32,
        };
        self.launch(points.kernel(&BOUND), Launch::blocks(blocks, LARGE_BLOCK), arguments)?;
        buffer.lend()?;
        Ok(buffer.wait(blocks)?.iter().copied().fold(Bounds::EMPTY, Bounds::union))
    }
}
