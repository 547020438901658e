//! The paper's attraction to the centers. They follow their clusters, take a t-SNE step of their own, and attract their
//! points.

use super::{center_edges, schedule::Phase};
use crate::{
    artifact::Anchors,
    device::{Device, DeviceMatrix, Edges, Points, RepulsionPlan, Step},
    error::Result,
    matrix::Matrix,
    stage::weights::neighbors_for,
};

pub struct CenterAttraction<D: Device> {
    edges: Edges<D>,
    /// Where a center with no points of its own stays.
    anchors: Matrix<f32>,
}

impl<D: Device> CenterAttraction<D> {
    pub fn new(device: &D, anchors: &Anchors, perplexity: f64) -> Result<Self> {
        let k = neighbors_for(perplexity, anchors.vectors.rows());
        Ok(Self {
            edges: center_edges(device, &anchors.vectors, k, perplexity, false)?,
            anchors: anchors.positions.clone(),
        })
    }

    /// Returns the centers' positions, one step on from their clusters' `means`.
    pub fn centers(
        &self,
        device: &D,
        mut means: Vec<f32>,
        shares: &[f64],
        like: &Points<D>,
        phase: &Phase,
    ) -> Result<DeviceMatrix<D>> {
        for (center, mean) in
            means.chunks_mut(like.positions.width).enumerate().filter(|&(center, _)| shares[center] == 0.0)
        {
            mean[..like.dimensions].copy_from_slice(self.anchors.row(center));
        }
        let mut centers = Points::new(device, &means, like.dimensions, like.dof)?;
        device.attract(&self.edges, 1.0, &mut centers)?;
        device.repel(&RepulsionPlan::AllPairs, &mut centers, &mut D::Workspace::default())?;
        device.step(&Step { stress_weight: 0.0, ..phase.step }, &mut centers)?;
        Ok(centers.positions)
    }
}
