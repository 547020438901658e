//! The scores that come from ranks by distance in the input.

use rayon::prelude::*;

use super::{
    ExactNeighbors, Subject,
    exact::true_squares,
    sample::{map_distance, mean},
};
use crate::{
    device::Device,
    error::Result,
    matrix::Matrix,
    stage::{graph::Corpus, linear::dot},
};

/// This many sampled rows' distances to all paired rows are held at once.
const RUN: usize = 256;
/// About how many pairs the rank correlation is taken over.
const PAIRS: usize = 1 << 18;
/// A d² must be under this share of another to count as less: a device's sums in f32 are off by nearly as much.
const TIE: f64 = 1.0 - 2e-5;

/// What is found for one sampled row.
struct RowRanks {
    /// The ranks, from 1, of its neighbours on the map, and then of those in the graph.
    ranks: Vec<f32>,
    /// Distances to some other rows, in the input and on the map.
    pairs: Vec<[f32; 2]>,
}

/// Returns the scores by name. `paired` is a sample that stands for all rows where a rank lies beyond `truth`.
pub fn scores<D: Device>(
    corpus: &Corpus<D>,
    subject: &Subject,
    truth: &ExactNeighbors,
    on_map: &Matrix<u32>,
    paired: &[u32],
    ks: &[usize],
) -> Result<Vec<(String, f64)>> {
    let (device, source, all) = (&corpus.device, corpus.source(), corpus.source().rows());
    let stride = (truth.rows.len() * paired.len()).div_ceil(PAIRS);
    let measure = |index: usize, distances: &mut [f32]| {
        let row = truth.rows[index];
        let pairs =
            paired.iter().zip(&*distances).skip(index % stride).step_by(stride).filter(|(other, _)| **other != row);
        let pairs =
            pairs.map(|(&other, &distance)| [distance, map_distance(subject.positions, row, other) as f32]).collect();
        let own = paired.binary_search(&row).inspect(|&own| distances[own] = f32::INFINITY);

        let others = [on_map.row(index), subject.graph.map_or(&[], |graph| graph.neighbors.row(row as usize))].concat();
        let rank = |(square, other): (f64, &u32)| {
            let nearer = truth.squares.row(index).partition_point(|&nearer| nearer < square * TIE);
            if nearer < truth.squares.width() {
                return nearer as f32 + 1.0;
            }
            let limit = (square * TIE).sqrt() as f32;
            let ahead: u32 = distances.iter().map(|&distance| u32::from(distance < limit)).sum();
            let among = paired.len() - usize::from(own.is_ok()) - usize::from(paired.binary_search(other).is_ok());
            (ahead as f32 * (all - 2) as f32 / among as f32).max(nearer as f32) + 1.0
        };
        RowRanks { ranks: true_squares(source, row, &others).into_iter().zip(&others).map(rank).collect(), pairs }
    };
    let (table, mut rows) = (source.load(device, paired.len(), |index| paired[index] as usize)?, Vec::new());
    for run in truth.rows.chunks(RUN) {
        let found = device.distances(&corpus.gather(run)?.table, &table)?;
        let (mut distances, first) = (device.download(&found)?, rows.len());
        rows.par_extend(
            distances
                .par_chunks_mut(found.width)
                .enumerate()
                .map(|(index, distances)| measure(first + index, &mut distances[..paired.len()])),
        );
    }

    let ranks =
        |first: usize, k: usize| rows.iter().flat_map(move |row| &row.ranks[first..][..k]).map(|&rank| f64::from(rank));
    let kept = |first: usize, k: usize| mean(ranks(first, k).map(|rank| f64::from(rank <= k as f64)));
    let mut scores =
        Vec::from_iter(subject.graph.map(|graph| ("recall".into(), kept(on_map.width(), graph.neighbors.width()))));
    scores.extend(ks.iter().map(|&k| (format!("nn{k}"), kept(0, k))));
    scores.push(("top1_error".into(), 1.0 - kept(0, 1)));
    // Venna and Kaski (2001). The divisor is the worst case only while k is under half the rows.
    scores.extend(ks.iter().filter(|&k| 2 * k < all).map(|&k| {
        let excess = mean(ranks(0, k).map(|rank| (rank - k as f64).max(0.0)));
        (format!("trust{k}"), 1.0 - 2.0 * excess / (2 * all - 3 * k - 1) as f64)
    }));
    let side = |side: usize| centered_ranks(rows.iter().flat_map(|row| &row.pairs).map(|pair| pair[side]).collect());
    let (input, map) = rayon::join(|| side(0), || side(1));
    scores.push(("global".into(), dot(&input, &map) / (dot(&input, &input) * dot(&map, &map)).sqrt()));
    Ok(scores)
}

/// Returns each distance's rank less the mean rank. Equal distances share theirs.
fn centered_ranks(distances: Vec<f32>) -> Vec<f64> {
    let mut order = Vec::from_iter(distances.iter().zip(0_u32..).map(|(distance, at)| (distance.to_bits(), at)));
    order.par_sort_unstable();
    let (mut ranks, mut before) = (vec![0.0; order.len()], 0);
    for equals in order.chunk_by(|a, b| a.0 == b.0) {
        let rank = ((2 * before + equals.len()) as f64 - order.len() as f64) / 2.0;
        equals.iter().for_each(|&(_, at)| ranks[at as usize] = rank);
        before += equals.len();
    }
    ranks
}
