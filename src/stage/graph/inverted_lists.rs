//! Puts a corpus's rows into their centers' lists, and follows up the searches that those leave short.

use rayon::prelude::*;

use super::{
    copies::drop_copies,
    corpus::Corpus,
    nprobe::{self, Refinement},
    settings::Nprobe,
};
use crate::{
    device::{Device, MISSING, TopK, zeroed},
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

/// The list that each row belongs to.
pub struct Assignment {
    /// This is its nearest center, or [`MISSING`] once it has been left out.
    pub lists: Vec<u32>,
    /// This is its d² from that center. It may be empty if that is not known.
    pub squares: Vec<f32>,
}

/// Returns each row's nearest center, and its `nprobe` nearest, if one batch holds them all.
pub fn assign<D: Device>(corpus: &Corpus<D>, nprobe: usize) -> Result<(Assignment, Option<TopK<D>>)> {
    let (rows, batch_rows) = (corpus.source().rows(), corpus.batch_rows(nprobe, 0.0));
    if batch_rows >= rows {
        let probes = corpus.probe(&corpus.block(0..rows)?, nprobe)?;
        let (lists, squares) = probes.read(&corpus.device, 1)?;
        return Ok((Assignment { lists, squares }, corpus.source().space.is_symmetric().then_some(probes)));
    }
    let (mut lists, mut squares) = (zeroed(rows), zeroed(rows));
    for (first, batch) in
        (0..).step_by(batch_rows).zip(lists.chunks_mut(batch_rows).zip(squares.chunks_mut(batch_rows)))
    {
        let probes = corpus.probe(&corpus.block(first..first + batch.0.len())?, 1)?;
        probes.read_into(&corpus.device, 1, batch, |square| square)?;
    }
    Ok((Assignment { lists, squares }, None))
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
