//! Puts a corpus's rows into their centers' lists, and follows up the searches that those leave short.

use std::hash::{DefaultHasher, Hasher};

use rayon::prelude::*;

use super::{corpus::Corpus, nprobe, settings::Nprobe};
use crate::{
    device::{Device, Groups, MISSING, TopK, zeroed},
    error::Result,
    stage::{Monitor, rows::RowsInSpace},
};

/// How far each query's search goes, and what comes of that.
pub struct Routing {
    /// How many lists it reads; `None` if it reads the rows without them.
    pub nprobe: Option<usize>,
    pub recall: f64,
    /// How many rows the average query meets.
    pub candidates: f64,
}

impl Routing {
    pub fn exact<D: Device>(corpus: &Corpus<D>) -> Self {
        Self { nprobe: None, recall: 1.0, candidates: corpus.source().rows() as f64 }
    }

    /// Indexes the corpus by each row's nearest center, and chooses nprobe.
    pub fn through_lists<D: Device>(
        corpus: &mut Corpus<D>,
        mut assignment: Vec<u32>,
        k: usize,
        nprobe: Nprobe,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let length = drop_surplus_copies(corpus.source(), &mut assignment, corpus.centers.rows, k + 1);
        corpus.index(&assignment)?;
        let (nprobe, recall) = nprobe::choose(corpus, &assignment, length, k, nprobe, monitor)?;
        Ok(Self { nprobe: Some(nprobe), recall, candidates: length * nprobe as f64 })
    }
}

/// Returns each row's nearest center, and its `nprobe` nearest, if one batch holds them all.
pub fn assign<D: Device>(corpus: &Corpus<D>, nprobe: usize) -> Result<(Vec<u32>, Option<TopK<D>>)> {
    let (rows, batch_rows) = (corpus.source().rows(), corpus.batch_rows(nprobe, 0.0));
    if batch_rows >= rows {
        let probes = corpus.probe(&corpus.block(0..rows)?, nprobe)?;
        return Ok((probes.read(&corpus.device, 1)?.0, corpus.source().space.is_symmetric().then_some(probes)));
    }
    let (mut assignment, mut squares) = (zeroed(rows), zeroed(batch_rows));
    for (first, nearest) in (0..).step_by(batch_rows).zip(assignment.chunks_mut(batch_rows)) {
        let probes = corpus.probe(&corpus.block(first..first + nearest.len())?, 1)?;
        probes.read_into(&corpus.device, 1, (nearest, &mut squares), |square| square)?;
    }
    Ok((assignment, None))
}

/// Takes out of the long lists all but the first `keep` copies of any row, and returns the length of the
/// average row's list.
///
/// Ties break by id, so later copies are nobody's neighbours; left in, their list would cost its length squared.
fn drop_surplus_copies(source: RowsInSpace, assignment: &mut [u32], lists: usize, keep: usize) -> f64 {
    let long = (4 * assignment.len() / lists).max(8 * keep);
    let fingerprint = |values: &mut Vec<f32>, &row: &u32| {
        source.fill(|row| row, row as usize, values);
        let mut hasher = DefaultHasher::new();
        hasher.write(bytemuck::cast_slice(values));
        (hasher.finish(), row)
    };
    let mut work = 0.0;
    for list in Groups::new(assignment.len(), lists, |row| [assignment[row]]).iter() {
        let mut length = list.len();
        if length > long {
            let mut rows: Vec<_> = list.par_iter().map_init(|| vec![0.0; source.width()], fingerprint).collect();
            rows.par_sort_unstable();
            for (_, row) in rows.chunk_by(|a, b| a.0 == b.0).flat_map(|copies| copies.iter().skip(keep)) {
                assignment[*row as usize] = MISSING;
                length -= 1;
            }
        }
        work += list.len() as f64 * length as f64;
    }
    work / assignment.len() as f64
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
