//! t-SNE's cost, KL(P ‖ Q), for any map and without P in full.
//!
//! With w = (p(j|i) + p(i|j)) / 2, P = w / N and Q = q / Z. Any symmetric term has the same mean under w as under
//! p(j|i), so
//!
//! ```text
//! KL = mean over i of Σ_j p(j|i) ln(p(j|i) / q_ij)  +  mean over i and j ~ p(j|i) of ln(w_ij / p(j|i))  +  ln(Z / N)
//! ```
//!
//! The first term needs only the sample's neighbours. The second needs theirs too, so it is taken from a few draws;
//! it is the same for every map of one input.

use super::{
    ExactNeighbors,
    sample::{map_distance, mean},
};
use crate::{
    device::{Bounds, Calibration, Device, Points, RepulsionPlan, position_width, zeroed},
    error::Result,
    matrix::Matrix,
    random::Random,
    stage::{
        Monitor,
        graph::Corpus,
        tsne::{GridPlanner, Precision},
    },
};

/// Up to this many rows, Z is summed exactly.
const ALL_PAIRS_UP_TO: usize = 16_384;
/// The second term is averaged over this many edges. Each costs an exact search, and they have a deviation of about
/// 0.4.
const SAMPLED_EDGES: usize = 384;
/// On a coarser grid, the error in each point's own term would swamp Z.
const COARSEST_CELL: f32 = 2.0;

/// Returns how many neighbours P is over: three times the perplexity, as in scikit-learn.
pub fn neighbors(perplexity: f64, rows: usize) -> usize {
    ((3.0 * perplexity) as usize + 1).min(rows - 1)
}

/// Returns the first two terms.
pub fn unnormalized<D: Device>(
    corpus: &Corpus<D>,
    truth: &ExactNeighbors,
    positions: &Matrix<f32>,
    perplexity: f64,
    random: Random,
    monitor: &dyn Monitor,
) -> Result<f64> {
    let (device, k) = (&corpus.device, neighbors(perplexity, positions.rows()));
    let calibrate = |found: &ExactNeighbors| -> Result<_> {
        // The probabilities do not depend on a row's unit, so each gets one in which its d² fit an f32.
        let narrowed = |index: usize| {
            let squares = &found.squares.row(index)[..k];
            squares.iter().map(|square| (square / squares[k - 1].max(f64::MIN_POSITIVE)) as f32)
        };
        let squares = Vec::from_iter((0..found.rows.len()).flat_map(narrowed));
        let calibration = Calibration { squared: true, perplexity: perplexity as f32 };
        Ok(Matrix::new(device.probabilities(&squares, k, calibration)?, k))
    };
    let forward = calibrate(truth)?;
    let edges = |index: usize| {
        let edges = truth.ids.row(index).iter().zip(forward.row(index));
        edges.map(|(&other, &p)| (other, f64::from(p))).filter(|&(_, p)| p > 0.0)
    };
    let term = |(index, &row): (usize, &u32)| {
        edges(index).map(|(other, p)| p * (p * (1.0 + map_distance(positions, row, other).powi(2))).ln()).sum()
    };
    let one_way = mean(truth.rows.iter().enumerate().map(term));

    let draw = |draw: usize| {
        let index = draw * truth.rows.len() / SAMPLED_EDGES;
        let mut left = random.bits(draw) as f64 / u64::MAX as f64;
        let reached = edges(index).take_while(|(_, p)| {
            left -= p;
            left + p >= 0.0
        });
        let (other, p) = reached.last().expect("probabilities sum to 1");
        (other, (truth.rows[index], p))
    };
    let (partners, sampled_edges): (Vec<_>, Vec<_>) = (0..SAMPLED_EDGES).map(draw).unzip();
    let partners = ExactNeighbors::search(corpus, &partners, k, monitor)?;
    let back = calibrate(&partners)?;
    let term = |(index, (row, p)): (usize, (u32, f64))| {
        let back = partners.ids.row(index).iter().position(|&id| id == row).map_or(0.0, |at| back.row(index)[at]);
        ((p + f64::from(back)) / (2.0 * p)).ln()
    };
    Ok(one_way + mean(sampled_edges.into_iter().enumerate().map(term)))
}

/// Returns Z / N, unless the map is too wide for the grid.
pub fn mean_similarity<D: Device>(device: &D, positions: &Matrix<f32>) -> Result<Option<f64>> {
    let (rows, dimensions, width) = (positions.rows(), positions.width(), position_width(positions.width()));
    let mut padded = zeroed(rows * width);
    let copies = padded.chunks_mut(width).zip(positions.values().chunks(dimensions));
    copies.for_each(|(to, from): (&mut [f32], _)| to[..dimensions].copy_from_slice(from));

    let mut planner = GridPlanner::new(rows, dimensions, 1.0);
    let bounds = Bounds::of(&padded, width);
    let repulsion = if rows <= ALL_PAIRS_UP_TO {
        RepulsionPlan::AllPairs
    } else {
        // No grid spans an extent whose square overflows.
        let grid = (0..dimensions)
            .all(|axis| bounds.extent(axis) < 1e9)
            .then(|| planner.grid(&bounds, [0.0; 3], Precision::Fine));
        let Some(grid) = grid.filter(|grid| grid.cell <= COARSEST_CELL) else { return Ok(None) };
        RepulsionPlan::Field(grid)
    };
    let mut points = Points::new(device, &padded, dimensions, 1.0)?;
    device.repel(&repulsion, &mut points, &mut D::Workspace::default())?;
    points.crowding(device).map(Some)
}
