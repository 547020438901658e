//! Measures on a sample, against exact search, how the recall grows with the number of probes.

use rayon::prelude::*;

use super::corpus::Corpus;
use crate::{
    device::{Device, MISSING},
    error::Result,
    random::{Purpose, Random},
};

/// This many sampled rows' distances to all centers are held at once.
const RUN: usize = 256;

#[derive(Clone, Copy)]
pub struct Recall {
    pub mean: f64,
    /// This is two standard errors below the mean.
    pub least: f64,
}

/// For each true neighbour of each sampled row, how many centers are nearer to the row than the neighbour's own.
pub struct RecallCurve {
    ranks: Vec<u32>,
    pub sample: Vec<u32>,
    lists: usize,
    /// Those neighbours' ids and d².
    ids: Vec<u32>,
    squares: Vec<f32>,
    k: usize,
}

impl RecallCurve {
    pub fn measure<D: Device>(corpus: &Corpus<D>, assignment: &[u32], k: usize) -> Result<Self> {
        let (device, rows) = (&corpus.device, assignment.len());
        let sample = Random::new(0, Purpose::Recall).sample((rows / 256).clamp(RUN, 4 * RUN), rows);
        let (ids, squares) = corpus.search_rows(&sample, k, None)?;
        let mut ranks = ids.clone();
        for (rows, ranks) in sample.chunks(RUN).zip(ranks.chunks_mut(RUN * k)) {
            let table = device.distances(&corpus.gather(rows)?.table, &corpus.centers)?;
            let distances = device.download(&table)?;
            ranks.par_chunks_mut(k).zip(distances.par_chunks(table.width)).for_each(|(neighbors, distances)| {
                for neighbor in neighbors {
                    // A copy that was left out of the lists ties with those that stand for it.
                    let center = assignment[*neighbor as usize];
                    *neighbor =
                        if center == MISSING { 0 } else { rank(&distances[..corpus.centers.rows], center as usize) };
                }
            });
        }
        Ok(Self { ranks, sample, lists: corpus.centers.rows, ids, squares, k })
    }

    pub fn recall(&self, probes: usize) -> Recall {
        self.share(|at| (self.ranks[at] as usize) < probes)
    }

    /// Returns the recall at so many probes, after a refinement has left the sample with the neighbours `found`.
    pub fn recall_refined(&self, probes: usize, found: &[u32]) -> Recall {
        self.share(|at| {
            (self.ranks[at] as usize) < probes || found[at - at % self.k..][..self.k].contains(&self.ids[at])
        })
    }

    /// Returns the share of the true neighbours that `is_found` accepts, by their places in the tables.
    fn share(&self, is_found: impl Fn(usize) -> bool) -> Recall {
        let of_row = |first: usize| (first..first + self.k).filter(|&at| is_found(at)).count() as f64 / self.k as f64;
        let shares = Vec::from_iter((0..self.ranks.len()).step_by(self.k).map(of_row));
        let count = shares.len() as f64;
        let mean = shares.iter().sum::<f64>() / count;
        let error = shares.iter().map(|share| (share - mean).powi(2)).sum::<f64>().sqrt() / count;
        Recall { mean, least: mean - 2.0 * error }
    }

    /// Returns the recall of a real search, which codes make lower than the lists alone would.
    pub fn recall_found<D: Device>(&self, corpus: &Corpus<D>, probes: usize) -> Result<f64> {
        let (_, found) = corpus.search_rows(&self.sample, self.k, Some(probes))?;
        // The slack is for the rounding in the true distances.
        let hit = |&(at, &square): &(usize, &f32)| square <= 1.0001 * self.squares[at / self.k * self.k + self.k - 1];
        Ok(found.iter().enumerate().filter(hit).count() as f64 / found.len() as f64)
    }

    /// Returns the fewest probes whose recall is two standard errors above `target`. Only all lists are sure of all
    /// neighbours.
    pub fn probes_for(&self, target: f64) -> usize {
        self.probes_where(|recall| target < 1.0 && recall.least >= target)
    }

    /// Returns the fewest probes whose recall `is_enough`, or all.
    pub fn probes_where(&self, is_enough: impl Fn(Recall) -> bool) -> usize {
        let falls_short = |&probes: &usize| !is_enough(self.recall(probes));
        (1..self.lists).collect::<Vec<_>>().partition_point(falls_short) + 1
    }
}

/// Returns where `center` stands in order of distance, ties going by id.
fn rank(distances: &[f32], center: usize) -> u32 {
    let (before, rest) = distances.split_at(center);
    let ahead: u32 = before.iter().map(|&distance| u32::from(distance <= rest[0])).sum();
    ahead + rest.iter().map(|&distance| u32::from(distance < rest[0])).sum::<u32>()
}
