//! Stage 4: t-SNE of the centers, by the same search, weights and descent that the points get.

use super::{
    Monitor,
    layout::{Descent, Order, jitter},
    principal,
    source::{load_padded, unpadded},
};
use crate::{
    artifact::{Anchors, Centers},
    device::{Calibration, Device, Edges, Scan, position_width},
    error::Result,
    matrix::Matrix,
    settings::{AnchorStart, ProjectSettings},
};

pub fn run<D: Device>(
    device: &D,
    monitor: &dyn Monitor,
    centers: &Centers,
    settings: &ProjectSettings,
) -> Result<Anchors> {
    let (count, dimensions, width) = (centers.vectors.rows(), settings.dimensions, position_width(settings.dimensions));
    let layout = settings.descent(count)?;
    let mut positions = match settings.start_from {
        AnchorStart::Principal => principal::components(&centers.vectors, dimensions, width),
        AnchorStart::Noise => vec![0.0; count * width],
    };
    positions.chunks_mut(width).enumerate().for_each(|(center, position)| jitter(&layout, center, position));
    let edges = center_edges(device, &centers.vectors, settings.k, settings.perplexity)?;
    (positions, _) = Descent { device, settings: &layout, edges, clusters: None }.run(positions, monitor)?;
    let factor = if settings.scale > 0.0 { standardize(&mut positions, dimensions, settings.scale) } else { 1.0 };
    let positions = unpadded(positions, width, dimensions);
    Ok(Anchors {
        positions,
        shares: centers.shares.clone(),
        variances: centers.variances.clone(),
        vectors: centers.vectors.clone(),
        factor,
    })
}

/// The affinities among the centers. A lone center has none.
pub fn center_edges<D: Device>(device: &D, vectors: &Matrix<f32>, k: usize, perplexity: f64) -> Result<Edges<D>> {
    let (count, order) = (vectors.rows(), Order::unchanged(vectors.rows()));
    if count == 1 {
        return order.edges(device, &[0, 0], &[], &[]);
    }
    let table = load_padded(device, vectors)?;
    let scan = Scan { first_query: Some(0), ..Scan::all(&table, 0..count, &table) };
    let (ids, squares) = scan.nearest(device, k)?.read(device, k)?;
    let calibration = Calibration { distances: &Matrix::new(squares, k), squared: true, perplexity: perplexity as f32 };
    let sparse = device.symmetrize(&Matrix::new(ids, k), &device.calibrate(calibration)?)?;
    order.edges(device, &sparse.offsets, &sparse.columns, &sparse.values)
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
