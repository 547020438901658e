//! Puts a corpus's rows into their centers' lists, and follows up the searches that those leave short.

use rayon::prelude::*;

use super::{
    assignment::Assignment,
    copies::drop_copies,
    corpus::Corpus,
    nprobe::{self, Refinement},
    settings::Nprobe,
};
use crate::{
    device::{Device, MISSING},
    error::Result,
    stage::Monitor,
};

/// How far each query's search goes, and what comes of that.
pub struct Routing {
    /// How many lists it reads; `None` if it reads the rows without them.
    pub nprobe: Option<usize>,
    pub recall: f64,
    /// How many rows the average query meets for each probe, or in all if it has none.
    pub length: f64,
    pub refinement: Option<Refinement>,
}

impl Routing {
    pub fn exact<D: Device>(corpus: &Corpus<D>) -> Self {
        Self { nprobe: None, recall: 1.0, length: corpus.source().rows() as f64, refinement: None }
    }

    /// Indexes the corpus by each row's nearest center, and chooses nprobe and the rounds of refinement.
    pub fn through_lists<D: Device>(
        corpus: &mut Corpus<D>,
        assignment: &mut Assignment,
        k: usize,
        effort: (Nprobe, Option<usize>),
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        // Ties break by id, so later copies are nobody's neighbours. Left in, their list would cost its length squared.
        let (lists, keep) = (corpus.centers.rows, k + 1);
        let long = (4 * assignment.lists.len() / lists).max(8 * keep);
        let length = drop_copies(corpus.source(), assignment, lists, long, keep);
        corpus.index(&assignment.lists)?;
        let (nprobe, recall, refinement) = nprobe::choose(corpus, &assignment.lists, length, k, effort, monitor)?;
        Ok(Self { nprobe: Some(nprobe), recall, length, refinement })
    }
}

/// Searches ever more lists for the queries that found fewer than `k` in `nprobe`, until none is left.
/// `search` takes those queries' places in the results, and the new nprobe.
pub fn probe_on(
    k: usize,
    nprobe: Option<usize>,
    ids: &mut [u32],
    distances: &mut [f32],
    search: impl Fn(&[usize], usize) -> Result<(Vec<u32>, Vec<f32>)>,
) -> Result<()> {
    for nprobe in std::iter::successors(nprobe, |nprobe| nprobe.checked_mul(4)).skip(1) {
        let short: Vec<usize> = ids.par_chunks(k).positions(|ids| ids[k - 1] == MISSING).collect();
        if short.is_empty() {
            break;
        }
        let deeper = search(&short, nprobe)?;
        for (query, deeper) in short.into_iter().zip(deeper.0.chunks(k).zip(deeper.1.chunks(k))) {
            ids[query * k..][..k].copy_from_slice(deeper.0);
            distances[query * k..][..k].copy_from_slice(deeper.1);
        }
    }
    Ok(())
}
