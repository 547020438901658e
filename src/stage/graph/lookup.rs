//! Searches an input for any rows, which need not be its own.

use super::{
    SearchIndex,
    assignment::Assignment,
    corpus::{Corpus, Queries},
    inverted_lists::{Routing, probe_on},
};
use crate::{
    artifact::Space,
    device::Device,
    error::Result,
    stage::{Monitor, rows::RowsInSpace},
};

/// A corpus with its lists made and its probes chosen, from its own rows alone.
pub struct Lookup<D: Device> {
    corpus: Corpus<D>,
    nprobe: Option<usize>,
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

impl<D: Device> Lookup<D> {
    /// Builds the inverted lists. `nearest` is each row's nearest center, if a graph has found that already.
    pub fn new(
        mut corpus: Corpus<D>,
        nearest: Option<&[u32]>,
        k: usize,
        index: SearchIndex,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let Some(nprobe) = index.nprobe() else { return Ok(Self { corpus, nprobe: None }) };
        let mut assignment = match nearest.filter(|_| corpus.source().space.is_symmetric()) {
            Some(nearest) => Assignment { lists: nearest.to_vec(), squares: Vec::new() },
            None => Assignment::new(&corpus)?,
        };
        let Routing { nprobe, .. } =
            Routing::through_lists(&mut corpus, &mut assignment, k, (nprobe, Some(0)), monitor)?;
        Ok(Self { corpus, nprobe })
    }

    pub fn device(&self) -> &D {
        &self.corpus.device
    }

    pub fn space(&self) -> &Space {
        self.corpus.source().space
    }

    /// Returns the `k` nearest to each of `rows`. What is found for one depends on no other.
    pub fn nearest(&self, source: RowsInSpace, rows: &[u32], k: usize) -> Result<Hits> {
        let mut hits = self.nearest_within(self.nprobe, source, rows, k)?;
        probe_on(k, self.nprobe, &mut hits.ids, &mut hits.squares, |short, nprobe| {
            let rows = Vec::from_iter(short.iter().map(|&query| rows[query]));
            self.nearest_within(Some(nprobe), source, &rows, k).map(|deeper| (deeper.ids, deeper.squares))
        })?;
        Ok(hits)
    }

    fn nearest_within(&self, nprobe: Option<usize>, source: RowsInSpace, rows: &[u32], k: usize) -> Result<Hits> {
        let (corpus, device, mut hits) = (&self.corpus, &self.corpus.device, Hits::default());
        let nprobe = nprobe.filter(|&nprobe| nprobe < corpus.centers.rows);
        for rows in rows.chunks(corpus.gathered_rows(k, nprobe)) {
            let queries = Queries::new(source.load_queries(device, rows.len(), |index| rows[index] as usize)?);
            let probes = corpus.probe(&queries, nprobe.unwrap_or(1))?;
            let (ids, squares) = corpus.search(&queries, k, nprobe.map(|nprobe| (&probes, nprobe)))?.read(device, k)?;
            hits.ids.extend(ids);
            hits.squares.extend(squares);
            hits.centers.extend(probes.read(device, 1)?.0);
        }
        Ok(hits)
    }
}
