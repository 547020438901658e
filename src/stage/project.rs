//! Stage 4: t-SNE of the centers, by the same search, weights and descent that the points get.

use super::{
    Monitor,
    layout::{Descent, Order, jitter},
    principal,
    space::{load_padded, unpadded},
};
use crate::{
    artifact::{Anchors, Centers},
    device::{Calibration, Device, Scan, position_width},
    error::Result,
    matrix::Matrix,
    settings::{LayoutChoices, ProjectSettings, neighbors_for},
};

pub fn run<D: Device>(
    device: &D,
    monitor: &dyn Monitor,
    centers: &Centers,
    settings: &ProjectSettings,
) -> Result<Anchors> {
    let (count, dimensions) = (centers.vectors.rows(), settings.dimensions);
    let width = position_width(dimensions);
    let mut positions = principal::components(&centers.vectors, dimensions, width);
    if count > 1 {
        let k = neighbors_for(settings.perplexity, count);
        let table = load_padded(device, &centers.vectors)?;
        let scan = Scan { first_query: Some(0), ..Scan::all(&table, 0..count, &table) };
        let (ids, squares) = scan.nearest(device, k)?.read(device, k)?;
        let calibration =
            Calibration { distances: &Matrix::new(squares, k), squared: true, perplexity: settings.perplexity as f32 };
        let sparse = device.symmetrize(&Matrix::new(ids, k), &device.calibrate(calibration)?)?;
        let edges = Order::unchanged(count).edges(device, &sparse.offsets, &sparse.columns, &sparse.values)?;

        let layout = LayoutChoices { iterations: Some(settings.iterations), ..LayoutChoices::default() };
        let layout = layout.resolve(count, dimensions, settings.seed)?;
        positions.chunks_mut(width).enumerate().for_each(|(center, position)| jitter(&layout, center, position));
        positions = Descent { device, settings: &layout, edges, anchoring: None }.run(positions, monitor)?;
    }
    standardize(&mut positions, dimensions, settings.scale);
    Ok(Anchors {
        positions: unpadded(positions, width, dimensions),
        shares: centers.shares.clone(),
        vectors: centers.vectors.clone(),
    })
}

/// Centers the positions and gives the average axis the standard deviation `scale`.
fn standardize(positions: &mut [f32], dimensions: usize, scale: f64) {
    let width = position_width(dimensions);
    let count = (positions.len() / width) as f64;
    for axis in 0..dimensions {
        let mean = positions[axis..].iter().step_by(width).map(|&value| f64::from(value)).sum::<f64>() / count;
        positions[axis..].iter_mut().step_by(width).for_each(|value| *value -= mean as f32);
    }
    let variance = positions.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>() / count / dimensions as f64;
    if variance > 0.0 {
        positions.iter_mut().for_each(|value| *value *= (scale / variance.sqrt()) as f32);
    }
}
