//! The affinities among the centers, which get the same search and calibration as the points.

use super::Order;
use crate::{
    device::{Calibration, Device, Edges, Scan},
    error::Result,
    matrix::Matrix,
    stage::rows::load_padded,
};

/// Returns the edges to each center's `k` nearest others. A lone center has none.
pub fn center_edges<D: Device>(device: &D, vectors: &Matrix<f32>, k: usize, perplexity: f64) -> Result<Edges<D>> {
    let (count, order) = (vectors.rows(), Order::unchanged(vectors.rows()));
    if count == 1 {
        return order.edges(device, &[0, 0], &[], &[]);
    }
    let table = load_padded(device, vectors)?;
    let scan = Scan { first_query: Some(0), ..Scan::all(&table, 0..count, &table) };
    let (ids, squares) = scan.nearest(device, k)?.read(device, k)?;
    let calibration = Calibration { distances: &Matrix::new(squares, k), squared: true, perplexity: perplexity as f32 };
    let csr = device.symmetrize(&Matrix::new(ids, k), &device.calibrate(calibration)?)?;
    order.edges(device, &csr.offsets, &csr.columns, &csr.values)
}
