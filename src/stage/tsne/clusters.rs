//! The points grouped by their centers, for the two forces that act through those.

use super::{LayoutParameters, Order, center_attraction::CenterAttraction, schedule::Phase, stress::ClusterStress};
use crate::{
    artifact::{Anchors, Weights},
    device::{CenterWeight, CenterWeights, Device, DeviceMatrix, InvertedLists, Points},
    error::Result,
};

pub struct Clusters<D: Device> {
    pub center_weights: CenterWeights<D>,
    members: InvertedLists<D>,
    /// Each cluster's share of the points.
    shares: Vec<f64>,
    stress: Option<ClusterStress<D>>,
    attraction: Option<CenterAttraction<D>>,
}

impl<D: Device> Clusters<D> {
    /// Returns `None` if the settings use neither force.
    pub fn new(
        device: &D,
        weights: &Weights,
        anchors: &Anchors,
        order: &Order,
        parameters: &LayoutParameters,
    ) -> Result<Option<Self>> {
        let lasting = parameters.lasting_stress(order.rows.len());
        let stress =
            (parameters.stress_weight > 0.0).then(|| ClusterStress::new(device, anchors, lasting)).transpose()?;
        let attraction = parameters
            .center_attraction
            .map(|own| CenterAttraction::new(device, anchors, own.perplexity))
            .transpose()?;
        if stress.is_none() && attraction.is_none() {
            return Ok(None);
        }
        let (points, width) = (order.rows.len(), weights.centers.width());
        let center_weights =
            device.build(weights.centers.rows(), width, |first, center_weights: &mut [CenterWeight]| {
                for (row, center_weights) in (first..).zip(center_weights.chunks_exact_mut(width)) {
                    let sources = weights.centers.row(row).iter().zip(weights.center_weights.row(row));
                    center_weights
                        .iter_mut()
                        .zip(sources)
                        .for_each(|(out, (&center, &weight))| *out = CenterWeight { center, weight });
                }
            })?;
        let (center_weights, members) = (device.take_rows(&center_weights, &order.rows)?, order.clusters());
        let shares = members.iter().map(|members| members.len() as f64 / points as f64).collect();
        Ok(Some(Self { center_weights, members: InvertedLists::new(device, &members)?, shares, stress, attraction }))
    }

    /// Renews the points' stress gradient if asked, and returns the centers' positions if they attract in this phase.
    pub fn update(
        &self,
        device: &D,
        points: &mut Points<D>,
        renews_stress: bool,
        phase: &Phase,
    ) -> Result<Option<DeviceMatrix<D>>> {
        let stress = self.stress.as_ref().filter(|_| renews_stress);
        let attraction = self.attraction.as_ref().filter(|_| phase.center_attraction > 0.0);
        if stress.is_none() && attraction.is_none() {
            return Ok(None);
        }
        let means = device.means(&points.positions, &self.members)?;
        if let Some(stress) = stress {
            device.share_stress(&self.center_weights, &stress.gradients(device, &means, &self.shares)?, points)?;
        }
        attraction.map(|attraction| attraction.centers(device, means, &self.shares, points, phase)).transpose()
    }
}
