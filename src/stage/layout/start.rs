//! Where the points start.

use rayon::prelude::*;

use super::Order;
use crate::{
    artifact::{Anchors, Weights},
    device::{position_width, zeroed},
    error::{Result, invalid},
    matrix::Matrix,
    random::{Purpose, Random},
    settings::{LayoutSettings, Start},
    stage::{principal, project, source::unpadded},
};

/// Beyond this, an f32 cannot tell apart the places of a point before and after a step.
const FARTHEST: f32 = 1e5;

/// The points' positions, from the user's coordinates if they are `given`.
pub fn positions(
    weights: &Weights,
    anchors: &Anchors,
    given: Option<&Matrix<f32>>,
    order: &Order,
    settings: &LayoutSettings,
) -> Result<Vec<f32>> {
    let (rows, dimensions, width) = (order.rows.len(), settings.dimensions, position_width(settings.dimensions));
    given.map(|given| check(given, rows, dimensions)).transpose()?;
    let places = if settings.start_from == Start::Principal {
        let mut components = principal::components(&anchors.vectors, dimensions, width);
        let values = anchors.positions.values();
        let scale = (values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>() / values.len() as f64).sqrt();
        project::standardize(&mut components, dimensions, scale);
        unpadded(components, width, dimensions)
    } else {
        anchors.positions.clone()
    };

    let mut start = zeroed(rows * width);
    start.par_chunks_mut(width).zip(&order.rows).for_each(|(position, &row)| {
        let (row, position) = (row as usize, &mut position[..dimensions]);
        let (centers, ties) = (weights.centers.row(row), weights.center_weights.row(row));
        // Weights solved jointly with the neighbours' do not sum to 1, and may all be zero.
        let total: f32 = ties.iter().sum();
        match (given, settings.start_from) {
            (Some(given), _) => position.copy_from_slice(given.row(row)),
            (None, Start::Noise) => {}
            (None, Start::Anchors | Start::Principal) if total > 0.0 => {
                for (&center, tie) in centers.iter().zip(ties) {
                    position
                        .iter_mut()
                        .zip(places.row(center as usize))
                        .for_each(|(sum, place)| *sum += tie / total * place);
                }
            }
            (None, _) => position.copy_from_slice(places.row(centers[0] as usize)),
        }
        jitter(settings, row, position);
    });
    Ok(start)
}

fn check(given: &Matrix<f32>, rows: usize, dimensions: usize) -> Result<()> {
    if (given.rows(), given.width()) != (rows, dimensions) {
        return Err(invalid!(
            "layout.start has {} rows of {} coordinates, and the map has {rows} rows of {dimensions}: give one row for each of the input's",
            given.rows(),
            given.width()
        ));
    }
    match given.values().iter().position(|value| !(-FARTHEST..FARTHEST).contains(value)) {
        Some(at) => Err(invalid!(
            "layout.start has {} in row {}, and a map is at most a few thousand wide: center the coordinates and scale them down",
            given.values()[at],
            at / dimensions
        )),
        None => Ok(()),
    }
}

/// Adds a row's noise to its starting position. Nothing else would part points that start in one place.
pub fn jitter(settings: &LayoutSettings, row: usize, position: &mut [f32]) {
    let random = Random::new(settings.seed, Purpose::Start).fork(row);
    (0..settings.dimensions).for_each(|axis| position[axis] += settings.start_noise as f32 * random.normal(axis));
}
