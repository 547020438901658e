//! The affinities among the centers, which get the same search and calibration as the points.

use super::Order;
use crate::{
    device::{Calibration, Device, Edges, Scan},
    error::Result,
    matrix::Matrix,
    stage::rows::load_padded,
};

/// A narrowed Gaussian falls by a further factor of e over this many times the d² to the second nearest center.
const WIDEST: f32 = 1.5;

/// Returns the edges to each center's `k` nearest others. A lone center has none.
///
/// If it `narrows`, the `perplexity` is an upper bound, which only centers that have many close neighbours come near.
pub fn center_edges<D: Device>(
    device: &D,
    vectors: &Matrix<f32>,
    k: usize,
    perplexity: f64,
    narrows: bool,
) -> Result<Edges<D>> {
    let (count, order) = (vectors.rows(), Order::unchanged(vectors.rows()));
    if count == 1 {
        return order.edges(device, &[0, 0], &[], &[]);
    }
    let table = load_padded(device, vectors)?;
    let scan = Scan { first_query: Some(0), ..Scan::all(&table, 0..count, &table) };
    let (ids, squares) = scan.nearest(device, k)?.read(device, k)?;
    let calibration = Calibration { squared: true, perplexity: perplexity as f32 };
    let mut probabilities = device.probabilities(&squares, k, calibration)?;
    if narrows {
        probabilities.chunks_mut(k).zip(squares.chunks(k)).for_each(|(row, squares)| narrow(row, squares));
    }
    let csr = device.symmetrize(&device.upload(&ids, k)?, &device.upload(&probabilities, k)?)?;
    order.edges(device, &csr.offsets, &csr.columns, &csr.values)
}

/// Keeps a center's Gaussian from reaching far beyond the spacing of the centers around it.
///
/// On a trajectory, a center's fiftieth neighbour is far along it. A Gaussian that wide would not keep the nearest in
/// order, and the points would tear wherever two anchors had changed places. In many dimensions the fiftieth neighbour
/// is hardly farther than the second, and this changes little.
fn narrow(probabilities: &mut [f32], squares: &[f32]) {
    let width = (WIDEST * squares[1.min(squares.len() - 1)]).max(f32::MIN_POSITIVE);
    probabilities.iter_mut().zip(squares).for_each(|(p, square)| *p *= ((squares[0] - square) / width).exp());
    let sum: f32 = probabilities.iter().sum();
    probabilities.iter_mut().for_each(|p| *p /= sum);
}
