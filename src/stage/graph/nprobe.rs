//! Chooses how many lists to search and whether to refine the result, by measuring recall on a sample against exact search.

use rayon::prelude::*;

use super::{corpus::Corpus, settings::Nprobe};
use crate::{
    device::{Device, MISSING},
    error::Result,
    random::{Purpose, Random},
    stage::Monitor,
};

const USUAL_RECALL: f64 = 0.95;
/// The recall to go on to while the search stays cheap. More changes no map.
const AMPLE_RECALL: f64 = 0.99;
/// This many multiply-adds for a row take about as long as the row's layout.
const CHEAP_WORK: f64 = 1.5e6;
/// The most multiply-adds a row that the default spends.
const MOST_WORK: f64 = 48.0 * CHEAP_WORK;
/// A round of refinement takes about as long as a scan of this many rows, and so many multiply-adds besides.
const ROUND_ROWS: f64 = 10_000.0;
const ROUND_WORK: f64 = 1e6;
/// A round is expected to divide the number of missed neighbours by this. What it really does is then measured.
const EXPECTED_GAIN: f64 = 3.0;
/// So that a lesser gain seldom makes it a loss, refining must be expected to take under this share of the time.
const WORTHWHILE: f64 = 0.7;
/// This many sampled rows' distances to all centers are held at once.
const RUN: usize = 256;

/// Rounds of refinement, and what decides whether the lists have been searched enough for them.
pub struct Refinement {
    pub rounds: usize,
    pub curve: RecallCurve,
    target: f64,
    most_probes: usize,
    /// Whether `most_probes` is a limit on the cost, which may leave the recall short.
    is_capped: bool,
}

/// Returns the probes, their recall, and any refinement that follows. `length` is that of the average row's list.
pub fn choose<D: Device>(
    corpus: &Corpus<D>,
    assignment: &[u32],
    length: f64,
    k: usize,
    (nprobe, rounds): (Nprobe, Option<usize>),
    monitor: &dyn Monitor,
) -> Result<(usize, f64, Option<Refinement>)> {
    let (curve, width) = (RecallCurve::measure(corpus, assignment, k)?, corpus.source().width() as f64);
    let affordable = |work: f64| (work / (length * width)) as usize;
    // These are the probes that a search without refinement would want, and those that it would get.
    let (target, wanted, probes) = match nprobe {
        Nprobe::Fixed { probes } => (1.0, probes, probes),
        Nprobe::ForRecall { recall } => (recall, curve.probes_for(recall), curve.probes_for(recall)),
        Nprobe::Balanced {} => {
            let wanted = curve.probes_for(USUAL_RECALL);
            let probes = affordable(CHEAP_WORK).min(curve.probes_for(AMPLE_RECALL)).max(wanted);
            (USUAL_RECALL, wanted, probes.min(affordable(MOST_WORK).max(16)))
        }
    };
    let fewer = curve.probes_for(1.0 - EXPECTED_GAIN * (1.0 - target)).min(probes);
    let is_worthwhile = ((fewer + affordable(ROUND_ROWS * width + ROUND_WORK)) as f64) < WORTHWHILE * wanted as f64;
    if let rounds @ 1.. = rounds.unwrap_or(is_worthwhile.into()) {
        let recall = curve.recall(fewer).mean;
        return Ok((
            fewer,
            recall,
            Some(Refinement { rounds, curve, target, most_probes: probes, is_capped: probes < wanted }),
        ));
    }
    let recall = if corpus.is_coded() { curve.recall_found(corpus, probes)? } else { curve.recall(probes).mean };
    if probes < wanted {
        note_shortfall(monitor, probes, recall);
    }
    Ok((probes, recall, None))
}

fn note_shortfall(monitor: &dyn Monitor, probes: usize, recall: f64) {
    monitor.note(&format!(
        "a recall of {USUAL_RECALL} would take very long, so the search stops at {probes} probes, for {recall:.3}: set \
         graph.recall to insist"
    ));
}

impl Refinement {
    /// Returns how many probes to go on to, if a round after so many `probes` would leave this recall too low.
    pub fn more_probes(&self, probes: usize, refined: Recall, monitor: &dyn Monitor) -> Option<usize> {
        if refined.least >= self.target {
            return None;
        }
        if probes >= self.most_probes {
            if self.is_capped && refined.mean < self.target {
                note_shortfall(monitor, probes, refined.mean);
            }
            return None;
        }
        let gain = (1.0 - self.curve.recall(probes).mean) / (1.0 - refined.least);
        let enough = self.curve.probes_for(1.0 - gain * (1.0 - self.target));
        Some(enough.max(probes + probes.div_ceil(4)).min(self.most_probes))
    }
}

#[derive(Clone, Copy)]
pub struct Recall {
    pub mean: f64,
    /// This is two standard errors below the mean.
    least: f64,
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
    fn measure<D: Device>(corpus: &Corpus<D>, assignment: &[u32], k: usize) -> Result<Self> {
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

    fn recall(&self, probes: usize) -> Recall {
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
    fn recall_found<D: Device>(&self, corpus: &Corpus<D>, probes: usize) -> Result<f64> {
        let (_, found) = corpus.search_rows(&self.sample, self.k, Some(probes))?;
        // The slack is for the rounding in the true distances.
        let hit = |&(at, &square): &(usize, &f32)| square <= 1.0001 * self.squares[at / self.k * self.k + self.k - 1];
        Ok(found.iter().enumerate().filter(hit).count() as f64 / found.len() as f64)
    }

    /// Returns the fewest probes whose recall is two standard errors above `target`. Only all lists are sure of all
    /// neighbours.
    fn probes_for(&self, target: f64) -> usize {
        let falls_short = |&probes: &usize| target >= 1.0 || self.recall(probes).least < target;
        (1..self.lists).collect::<Vec<_>>().partition_point(falls_short) + 1
    }
}

/// Returns where `center` stands in order of distance, ties going by id.
fn rank(distances: &[f32], center: usize) -> u32 {
    let (before, rest) = distances.split_at(center);
    let ahead: u32 = before.iter().map(|&distance| u32::from(distance <= rest[0])).sum();
    ahead + rest.iter().map(|&distance| u32::from(distance < rest[0])).sum::<u32>()
}
