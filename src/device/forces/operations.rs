//! The operations of the gradient descent.

use bytemuck::{Pod, Zeroable};

use crate::{
    device::{
        Bounds, CenterWeights, DeviceMatrix, DeviceMemory, Edges, Grid, NegativeSample, Packet, Points, RenumberedCsr,
        Step,
    },
    error::Result,
};

pub trait Forces: DeviceMemory {
    /// Scratch memory that [`Self::repel`] keeps between iterations.
    type Workspace: Default;

    /// Up to this many points, in 2D and in 3D, summing all pairs is faster than the grid.
    const ALL_PAIRS_UP_TO: [usize; 2];

    /// Makes the `count` packets of [`Edges`], in which each point's begin at its entry of `offsets`.
    fn pack(
        &self,
        affinities: RenumberedCsr,
        offsets: &DeviceMatrix<Self, u64>,
        count: usize,
    ) -> Result<DeviceMatrix<Self, Packet>>;

    /// Sets each point's `attraction` and `stiffness`, with the weights multiplied by `strength`.
    fn attract(&self, edges: &Edges<Self>, strength: f32, points: &mut Points<Self>) -> Result<()>;

    /// Adds to those the attraction of each point's nearest centers, which are at `centers`, as if they were
    /// neighbours.
    fn attract_to_centers(
        &self,
        weights: &CenterWeights<Self>,
        centers: &DeviceMatrix<Self>,
        strength: f32,
        points: &mut Points<Self>,
    ) -> Result<()>;

    /// Sets each point's `repulsion`, and the `normalizer` Z.
    fn repel(&self, plan: &RepulsionPlan, points: &mut Points<Self>, workspace: &mut Self::Workspace) -> Result<()>;

    /// Does both [`Self::attract`] and [`Self::repel`], at once if the device gains by that.
    fn attract_and_repel(
        &self,
        edges: &Edges<Self>,
        strength: f32,
        plan: &RepulsionPlan,
        points: &mut Points<Self>,
        workspace: &mut Self::Workspace,
    ) -> Result<()> {
        self.attract(edges, strength, points)?;
        self.repel(plan, points, workspace)
    }

    /// Counts each point's neighbours `weight` more times in its `repulsion` and in Z.
    fn repel_neighbors(&self, edges: &Edges<Self>, weight: f32, points: &mut Points<Self>) -> Result<()>;

    /// Returns the sums from which the gradient of the clusters' stress is made. For a cluster c, they are
    /// Σ s D (m_c − m) / E for each axis and then Σ s D E, over all clusters.
    ///
    /// `clusters` has four rows, each as wide as `distances`: the three axes of the means m, and the shares s.
    /// D is `distances`, and E is the distance between the means.
    fn stress(&self, distances: &DeviceMatrix<Self>, clusters: &[f32]) -> Result<Vec<[f32; 4]>>;

    /// Sets each point's `stress_gradient` from those of its clusters.
    fn share_stress(
        &self,
        weights: &CenterWeights<Self>,
        gradients: &StressGradients,
        points: &mut Points<Self>,
    ) -> Result<()>;

    /// Moves each point by its forces.
    fn step(&self, step: &Step, points: &mut Points<Self>) -> Result<()>;

    /// Returns the box around all points.
    fn bounds(&self, points: &Points<Self>) -> Result<Bounds>;

    /// Packs the affinities for the attraction loop.
    fn edges(&self, affinities: RenumberedCsr) -> Result<Edges<Self>> {
        let (offsets, hubs) = affinities.packet_offsets();
        let count = offsets[offsets.len() - 1] as usize;
        let offsets = self.upload(&offsets, 1)?;
        Ok(Edges {
            packets: self.pack(affinities, &offsets, count)?,
            offsets,
            hubs: self.upload(&hubs, 1)?,
            hub_packets: affinities.hub_packets(),
        })
    }
}

/// How the repulsion is summed.
pub enum RepulsionPlan<'a> {
    /// It is summed exactly.
    AllPairs,
    /// It is the slope of the field φ(y) = Σ q(y, y_j), which is interpolated on a grid.
    Field(&'a Grid),
    /// It is estimated by negative sampling.
    Sampled(NegativeSample),
}

/// What the clusters pass on to their points. A point at y gets `gradient` × exp(−`falloff` |y − mean|²) of each.
pub struct StressGradients {
    pub clusters: Vec<ClusterGradient>,
    pub falloff: f32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ClusterGradient {
    pub mean: [f32; 4],
    pub gradient: [f32; 4],
}
