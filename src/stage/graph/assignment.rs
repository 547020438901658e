//! Finds each row's nearest center, whose list it then belongs to.

use super::corpus::Corpus;
use crate::{
    device::{Device, TopK, zeroed},
    error::Result,
};

/// The list that each row belongs to.
pub struct Assignment {
    /// This is its nearest center, or `MISSING` once it has been left out.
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
        probes.read_into(&corpus.device, 1, batch)?;
    }
    Ok((Assignment { lists, squares }, None))
}
