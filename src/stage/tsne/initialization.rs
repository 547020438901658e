//! Where the points start.

use rayon::prelude::*;

use super::{LayoutParameters, Order};
use crate::{
    artifact::{Anchors, Weights},
    device::{position_width, zeroed},
    error::{Result, bad_setting},
    matrix::Matrix,
    random::{Purpose, Random},
    stage::{pca, rows::unpadded, tables::Start},
};

/// Beyond this, an f32 cannot tell apart the places of a point before and after a step.
const FARTHEST: f32 = 1e5;

/// Returns the points' positions, from the user's coordinates if they are `given`.
pub fn positions(
    weights: &Weights,
    anchors: &Anchors,
    given: Option<&Matrix<f32>>,
    order: &Order,
    parameters: &LayoutParameters,
) -> Vec<f32> {
    let (rows, dimensions, width) =
        (weights.centers.rows(), parameters.dimensions, position_width(parameters.dimensions));
    let places = if parameters.start_from == Some(Start::Principal) {
        let mut components = pca::components(&anchors.vectors, dimensions, width);
        let values = anchors.positions.values();
        let scale = (values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>() / values.len() as f64).sqrt();
        standardize(&mut components, dimensions, scale);
        unpadded(components, width, dimensions)
    } else {
        anchors.positions.clone()
    };

    let mut start = zeroed(rows * width);
    start.par_chunks_mut(width).enumerate().for_each(|(row, position)| {
        let position = &mut position[..dimensions];
        let (centers, center_weights) = (weights.centers.row(row), weights.center_weights.row(row));
        // Weights solved jointly with the neighbours' do not sum to 1, and may all be zero.
        let total: f32 = center_weights.iter().sum();
        match (given, parameters.start_from) {
            (Some(given), _) => position.copy_from_slice(given.row(row)),
            (None, Some(Start::Noise)) => {}
            (None, Some(Start::Anchors | Start::Principal)) if total > 0.0 => {
                for (&center, weight) in centers.iter().zip(center_weights) {
                    position
                        .iter_mut()
                        .zip(places.row(center as usize))
                        .for_each(|(sum, place)| *sum += weight / total * place);
                }
            }
            (None, _) => position.copy_from_slice(places.row(centers[0] as usize)),
        }
        jitter(parameters, row, position);
    });
    order.by_point(&start, width)
}

/// Refuses coordinates that the descent could not move.
pub fn check(given: &Matrix<f32>) -> Result<()> {
    let Some(at) = given.values().iter().position(|value| !(-FARTHEST..FARTHEST).contains(value)) else {
        return Ok(());
    };
    Err(bad_setting!(
        "layout.start",
        "has {} in row {}, and a map is at most a few thousand wide: center the coordinates and scale them down",
        given.values()[at],
        at / given.width()
    ))
}

/// Adds a row's noise to its starting position. Nothing else would part points that start in one place.
pub fn jitter(parameters: &LayoutParameters, row: usize, position: &mut [f32]) {
    let random = Random::new(parameters.seed, Purpose::Start).fork(row);
    (0..parameters.dimensions).for_each(|axis| position[axis] += parameters.start_noise as f32 * random.normal(axis));
}

/// Centers the positions and gives the average axis the standard deviation `scale`. Returns the factor that did so.
pub fn standardize(positions: &mut [f32], dimensions: usize, scale: f64) -> f32 {
    let width = position_width(dimensions);
    let count = (positions.len() / width) as f64;
    for axis in 0..dimensions {
        let mean = positions[axis..].iter().step_by(width).map(|&value| f64::from(value)).sum::<f64>() / count;
        positions[axis..].iter_mut().step_by(width).for_each(|value| *value -= mean as f32);
    }
    let variance = positions.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>() / count / dimensions as f64;
    let factor = if variance > 0.0 { (scale / variance.sqrt()) as f32 } else { 1.0 };
    positions.iter_mut().for_each(|value| *value *= factor);
    factor
}
