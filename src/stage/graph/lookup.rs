//! Searches an input for any rows, which need not be its own.

use super::{
    assign,
    corpus::{Corpus, Queries},
    drop_surplus_copies, probes,
};
use crate::{
    device::{Device, MISSING},
    error::Result,
    settings::{GraphSettings, Index},
    stage::{Monitor, source::Source},
};

/// A corpus with its lists made and its probes chosen, from its own rows alone.
pub struct Lookup<'a, D: Device> {
    corpus: Corpus<'a, D>,
    probes: usize,
}

/// What was found for some rows.
#[derive(Default)]
pub struct Hits {
    /// The k nearest to each, and their d².
    pub ids: Vec<u32>,
    pub squares: Vec<f32>,
    /// The nearest center to each.
    pub centers: Vec<u32>,
}

impl<'a, D: Device> Lookup<'a, D> {
    /// `nearest` is each row's nearest center, if a graph has found that already.
    pub fn new(
        mut corpus: Corpus<'a, D>,
        nearest: Option<&[u32]>,
        settings: &GraphSettings,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let mut probes = corpus.centers.rows;
        if settings.index != Index::Exact {
            let mut assignment = match nearest.filter(|_| corpus.source.space.is_symmetric()) {
                Some(nearest) => nearest.to_vec(),
                None => assign(&corpus, 1)?.0,
            };
            let length = drop_surplus_copies(corpus.source, &mut assignment, probes, settings.k + 1);
            corpus.index(&assignment)?;
            probes = probes::choose(&corpus, &assignment, length, settings, monitor)?.0;
        }
        Ok(Self { corpus, probes })
    }

    /// What is found for a row depends on no other of `rows`.
    pub fn nearest(&self, source: Source, rows: &[u32], k: usize) -> Result<Hits> {
        self.nearest_within(self.probes, source, rows, k)
    }

    fn nearest_within(&self, depth: usize, source: Source, rows: &[u32], k: usize) -> Result<Hits> {
        let (corpus, device, mut hits) = (&self.corpus, self.corpus.device, Hits::default());
        let depth = Some(depth).filter(|&depth| depth < corpus.centers.rows);
        for rows in rows.chunks(corpus.gathered_rows(k, depth)) {
            let queries = Queries::new(source.load_queries(device, rows.len(), |index| rows[index] as usize)?);
            let probes = corpus.probe(&queries, depth.unwrap_or(1))?;
            let (ids, squares) = corpus.search(&queries, k, depth.map(|depth| (&probes, depth)))?.read(device, k)?;
            hits.ids.extend(ids);
            hits.squares.extend(squares);
            hits.centers.extend(probes.read(device, 1)?.0);
        }

        // Rows whose lists held fewer than k probe on.
        let short = Vec::from_iter((0..rows.len()).filter(|index| hits.ids[(index + 1) * k - 1] == MISSING));
        if let Some(depth) = depth.filter(|_| !short.is_empty()) {
            let deeper =
                self.nearest_within(4 * depth, source, &Vec::from_iter(short.iter().map(|&index| rows[index])), k)?;
            for (index, (ids, squares)) in short.into_iter().zip(deeper.ids.chunks(k).zip(deeper.squares.chunks(k))) {
                hits.ids[index * k..][..k].copy_from_slice(ids);
                hits.squares[index * k..][..k].copy_from_slice(squares);
            }
        }
        Ok(hits)
    }
}
