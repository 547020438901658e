//! The points grouped by their centers, for the two forces that act through those.

use rayon::prelude::*;

use super::{Order, carry::AnchorCarry, center_pull::CenterPull, schedule::Phase};
use crate::{
    artifact::{Anchors, Weights},
    device::{CenterWeight, CenterWeights, Device, DeviceMatrix, Groups, InvertedLists, Points},
    error::Result,
    settings::LayoutSettings,
};

pub struct Clusters<D: Device> {
    pub ties: CenterWeights<D>,
    members: InvertedLists<D>,
    /// Each cluster's share of the points.
    shares: Vec<f64>,
    carry: Option<AnchorCarry<D>>,
    pull: Option<CenterPull<D>>,
}

impl<D: Device> Clusters<D> {
    /// None if the settings use neither force.
    pub fn new(
        device: &D,
        weights: &Weights,
        anchors: &Anchors,
        order: &Order,
        settings: &LayoutSettings,
    ) -> Result<Option<Self>> {
        let carry = (settings.anchor_carry > 0.0).then(|| AnchorCarry::new(device, anchors)).transpose()?;
        let pull = (settings.center_pull > 0.0).then(|| CenterPull::new(device, anchors, settings)).transpose()?;
        if carry.is_none() && pull.is_none() {
            return Ok(None);
        }
        let (points, width) = (order.rows.len(), weights.centers.width());
        let ties = device.build(points, width, |first, ties: &mut [CenterWeight]| {
            for (&row, ties) in order.rows[first..].iter().zip(ties.chunks_exact_mut(width)) {
                let sources = weights.centers.row(row as usize).iter().zip(weights.center_weights.row(row as usize));
                ties.iter_mut()
                    .zip(sources)
                    .for_each(|(tie, (&center, &weight))| *tie = CenterWeight { center, weight });
            }
        })?;
        let nearest: Vec<u32> = order.rows.par_iter().map(|&row| weights.centers.row(row as usize)[0]).collect();
        let members = Groups::new(points, anchors.vectors.rows(), |point| [nearest[point]]);
        let shares = members.iter().map(|members| members.len() as f64 / points as f64).collect();
        Ok(Some(Self { ties, members: InvertedLists::new(device, &members)?, shares, carry, pull }))
    }

    /// Renews the points' drift if `carry` says so, and returns the centers' positions if they pull in this phase.
    pub fn update(
        &self,
        device: &D,
        points: &mut Points<D>,
        carry: bool,
        phase: &Phase,
    ) -> Result<Option<DeviceMatrix<D>>> {
        let (carry, pull) =
            (self.carry.as_ref().filter(|_| carry), self.pull.as_ref().filter(|_| phase.center_pull > 0.0));
        if carry.is_none() && pull.is_none() {
            return Ok(None);
        }
        let means = device.means(&points.positions, &self.members)?;
        if let Some(carry) = carry {
            device.share_stress(&self.ties, &carry.gradients(device, &means, &self.shares)?, points)?;
        }
        pull.map(|pull| pull.centers(device, means, &self.shares, points, phase)).transpose()
    }
}
