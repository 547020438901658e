//! Stretches the map while the early exaggeration fades, which is what keeps the gaps between clusters.
//!
//! Left to itself, a map grows by each cluster swelling until it meets the next. Stretching grows the gaps as much as
//! the clusters, and at a low momentum the descent then only has to put neighbours in order.

use super::LayoutParameters;
use crate::{
    device::{Device, Groups, InvertedLists, Points, Stretch},
    error::Result,
    random::{Purpose, Random},
};

/// At a separation of 1, the stretching ends when the average axis has this standard deviation, in 2D and in 3D, on a
/// map of [`USUAL_POINTS`].
const SIZE: [f64; 2] = [118.0, 34.5];
/// It ends earlier if Z / N falls to this. A map without gaps is then as sparse as t-SNE would make it.
const LEAST_CROWDING: [f64; 2] = [25.0, 12.0];
/// Smaller maps are as dense as one of this many points. On larger ones the density grows as this power of N, since
/// their clusters would otherwise crumble into specks.
const USUAL_POINTS: f64 = 30_000.0;
const DENSITY_POWER: f64 = 0.55;
/// Points beyond this many times the root mean square radius move no faster than those at it, so that a small, remote
/// island does not end far out.
const REACH: f64 = 2.0;
/// The map's size is measured on this many points.
const SAMPLE: usize = 2048;

pub struct Stretcher<D: Device> {
    /// Each sampled point is a list of its own, so that the lists' means are the points' positions.
    sample: InvertedLists<D>,
}

impl<D: Device> Stretcher<D> {
    pub fn new(device: &D, points: usize) -> Result<Self> {
        let members = Random::new(0, Purpose::Size).sample(SAMPLE, points);
        let offsets = (0..=members.len() as u32).collect();
        Ok(Self { sample: InvertedLists::new(device, &Groups { offsets, members })? })
    }

    /// Returns the stretch that would bring the map to its full size in the `remaining` iterations. `crowding` is Z /
    /// N.
    pub fn plan(
        &self,
        device: &D,
        points: &Points<D>,
        parameters: &LayoutParameters,
        crowding: f64,
        remaining: usize,
    ) -> Result<Stretch> {
        let (sample, width) = (device.means(&points.positions, &self.sample)?, points.positions.width);
        let (count, dimensions) = ((sample.len() / width) as f64, points.dimensions as f64);
        let along = |axis: usize| sample.chunks(width).map(move |position| f64::from(position[axis]));
        let (mut center, mut variance) = ([0.0; 4], 0.0);
        for (axis, center) in center.iter_mut().enumerate().take(points.dimensions) {
            let mean = along(axis).sum::<f64>() / count;
            variance += along(axis).map(|value| (value - mean).powi(2)).sum::<f64>() / count;
            *center = mean as f32;
        }

        // An exaggeration that stays keeps the map small, and stretching it further would shred its clusters.
        let scale = parameters.separation / parameters.exaggeration.max(1.0).powi(2);
        let relative = points.count() as f64 / USUAL_POINTS;
        let density = relative.powf(DENSITY_POWER).max(1.0);
        let size = SIZE[points.dimensions - 2] * (relative / density).powf(dimensions.recip());
        let least_crowding = LEAST_CROWDING[points.dimensions - 2] * density;
        let by_size = size / (variance / dimensions).sqrt();
        let by_crowding = (crowding / least_crowding).powf(dimensions.recip());
        let factor = (scale * by_size.min(by_crowding)).max(1.0);
        let rate = factor.powf((remaining as f64).recip()) - 1.0;
        Ok(Stretch { center, rate: rate as f32, reach: (REACH * variance.sqrt()) as f32 })
    }
}
