//! Chooses how many lists to search and whether to refine the result, by their recall and their cost.

use super::{
    corpus::Corpus,
    recall::{Recall, RecallCurve},
    settings::Nprobe,
};
use crate::{device::Device, error::Result, stage::Monitor};

const USUAL_RECALL: f64 = 0.95;
/// The recall to go on to while the search stays cheap. More changes no map.
const AMPLE_RECALL: f64 = 0.99;
/// This many multiply-adds for a row take about as long as the row's layout.
const CHEAP_WORK: f64 = 1.5e6;
/// The most multiply-adds a row that the default spends on lists, unless that would allow fewer probes than this.
/// Beyond them it adds rounds, up to so many in all.
const MOST_WORK: f64 = 48.0 * CHEAP_WORK;
const ALWAYS_AFFORDABLE: usize = 32;
const MOST_ROUNDS: usize = 3;
/// A round is expected to divide the number of missed neighbours by this. What it really does is then measured.
const EXPECTED_GAIN: f64 = 3.7;
/// So that a lesser gain seldom makes it a loss, refining must be expected to take under this share of the time.
const WORTHWHILE: f64 = 0.8;
/// A visit to a list takes about as long as so many more of its rows.
const VISIT_ROWS: f64 = 30.0;
/// The keys of more rows than this seldom stay on the device between passes, and a round then costs so many times as
/// much. The choice cannot go by the memory that there is, or the result would depend on that.
const MOST_RESIDENT_ROWS: usize = 1 << 25;
const STREAMING_COST: f64 = 3.0;

/// Rounds of refinement, and what decides whether the lists have been searched enough for them.
pub struct Refinement {
    pub rounds: usize,
    pub curve: RecallCurve,
    target: f64,
    most_probes: usize,
    /// Whether `most_probes` is a limit on the cost, which may leave the recall short.
    is_capped: bool,
    /// How many rounds there may then be.
    most_rounds: usize,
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
            (USUAL_RECALL, wanted, probes.min(affordable(MOST_WORK).max(ALWAYS_AFFORDABLE)))
        }
    };
    let fewer = curve.probes_for(1.0 - EXPECTED_GAIN * (1.0 - target)).min(probes);
    let streaming = if assignment.len() > MOST_RESIDENT_ROWS { STREAMING_COST } else { 1.0 };
    let round_in_probes = streaming * (D::ROUND_ROWS + D::ROUND_WORK / width) / (length + VISIT_ROWS);
    let is_worthwhile = probes < wanted || fewer as f64 + round_in_probes < WORTHWHILE * wanted as f64;
    let most_rounds = rounds.unwrap_or(MOST_ROUNDS);
    if let rounds @ 1.. = rounds.unwrap_or(is_worthwhile.into()) {
        let (recall, is_capped) = (curve.recall(fewer).mean, probes < wanted);
        return Ok((
            fewer,
            recall,
            Some(Refinement { rounds, curve, target, most_probes: probes, is_capped, most_rounds }),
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
    pub fn more_probes(&self, probes: usize, refined: Recall) -> Option<usize> {
        if refined.least >= self.target || probes >= self.most_probes {
            return None;
        }
        let gain = (1.0 - self.curve.recall(probes).mean) / (1.0 - refined.mean);
        // The miss that is allowed shrinks by the margin that the refined recall needs.
        let allowed = (1.0 - self.target) * (1.0 - refined.mean) / (1.0 - refined.least);
        let enough = self.curve.probes_where(|recall| 1.0 - recall.mean <= gain * allowed);
        Some(enough.max(probes + probes.div_ceil(8)).min(self.most_probes))
    }

    /// Returns whether to add a round, if the last of so many `rounds` would leave this recall. If the recall is short
    /// and none can be added, this says so.
    pub fn adds_round(&self, rounds: usize, refined: Recall, monitor: &dyn Monitor) -> bool {
        let is_short = self.is_capped && refined.mean < self.target;
        if is_short && rounds == self.most_rounds {
            note_shortfall(monitor, self.most_probes, refined.mean);
        }
        is_short && rounds < self.most_rounds
    }
}
