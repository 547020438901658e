//! Chooses how many lists to search, by measuring recall on a sample against exact search.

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
/// This many sampled rows' distances to all centers are held at once.
const RUN: usize = 256;

/// Returns the probes and their recall. `length` is that of the average row's list.
pub fn choose<D: Device>(
    corpus: &Corpus<D>,
    assignment: &[u32],
    length: f64,
    k: usize,
    nprobe: Nprobe,
    monitor: &dyn Monitor,
) -> Result<(usize, f64)> {
    let curve = RecallCurve::measure(corpus, assignment, k)?;
    let lists = corpus.centers.rows;
    let probes = match nprobe {
        Nprobe::Fixed { probes } => probes,
        Nprobe::ForRecall { recall } => curve.probes_for(recall, lists),
        Nprobe::Balanced {} => {
            let affordable = |work: f64| (work / (length * corpus.source().width() as f64)) as usize;
            let wanted = curve.probes_for(USUAL_RECALL, lists);
            let probes = affordable(CHEAP_WORK).min(curve.probes_for(AMPLE_RECALL, lists)).max(wanted);
            let probes = probes.min(affordable(MOST_WORK).max(16));
            if probes < wanted {
                monitor.note(&format!(
                "a recall of {USUAL_RECALL} would take {wanted} probes, so the search stops at {probes}, for {:.3}: \
                 set graph.recall to insist",
                curve.recall(probes).0
            ));
            }
            probes
        }
    };
    let recall = if corpus.is_coded() { curve.recall_found(corpus, probes)? } else { curve.recall(probes).0 };
    Ok((probes, recall))
}

/// For each true neighbour of each sampled row, how many centers are nearer to the row than the neighbour's own.
struct RecallCurve {
    ranks: Vec<u32>,
    sample: Vec<u32>,
    /// Those neighbours' d².
    squares: Vec<f32>,
    k: usize,
}

impl RecallCurve {
    fn measure<D: Device>(corpus: &Corpus<D>, assignment: &[u32], k: usize) -> Result<Self> {
        let (device, rows) = (&corpus.device, assignment.len());
        let sample = Random::new(0, Purpose::Recall).sample((rows / 256).clamp(RUN, 4 * RUN), rows);
        let (mut ranks, squares) = corpus.search_rows(&sample, k, None)?;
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
        Ok(Self { ranks, sample, squares, k })
    }

    /// Returns the recall at so many probes, and its standard error.
    fn recall(&self, probes: usize) -> (f64, f64) {
        let share =
            |ranks: &[u32]| ranks.iter().filter(|&&rank| (rank as usize) < probes).count() as f64 / self.k as f64;
        let shares: Vec<f64> = self.ranks.chunks(self.k).map(share).collect();
        let count = shares.len() as f64;
        let mean = shares.iter().sum::<f64>() / count;
        (mean, shares.iter().map(|share| (share - mean).powi(2)).sum::<f64>().sqrt() / count)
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
    fn probes_for(&self, target: f64, lists: usize) -> usize {
        let falls_short = |&probes: &usize| {
            let (recall, error) = self.recall(probes);
            target == 1.0 || recall - 2.0 * error < target
        };
        (1..lists).collect::<Vec<_>>().partition_point(falls_short) + 1
    }
}

/// Returns where `center` stands in order of distance, ties going by id.
fn rank(distances: &[f32], center: usize) -> u32 {
    let (before, rest) = distances.split_at(center);
    let ahead: u32 = before.iter().map(|&distance| u32::from(distance <= rest[0])).sum();
    ahead + rest.iter().map(|&distance| u32::from(distance < rest[0])).sum::<u32>()
}
