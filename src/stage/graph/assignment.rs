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

impl Assignment {
    pub fn new<D: Device>(corpus: &Corpus<D>) -> Result<Self> {
        let (rows, batch_rows) = (corpus.source().rows(), corpus.batch_rows(1, 0.0));
        let (mut lists, mut squares) = (zeroed(rows), zeroed(rows));
        for (first, batch) in
            (0..).step_by(batch_rows).zip(lists.chunks_mut(batch_rows).zip(squares.chunks_mut(batch_rows)))
        {
            let probes = corpus.probe(&corpus.block(first..first + batch.0.len())?, 1)?;
            probes.read_into(&corpus.device, 1, batch)?;
        }
        Ok(Self { lists, squares })
    }

    /// Also returns each row's `nprobe` nearest centers, which saves finding them again in each pass.
    pub fn with_probes<D: Device>(corpus: &Corpus<D>, nprobe: usize) -> Result<(Self, TopK<D>)> {
        let (device, rows, batch_rows) = (&corpus.device, corpus.source().rows(), corpus.batch_rows(nprobe, 0.0));
        let mut probes = TopK::new(device, rows, nprobe)?;
        for first in (0..rows).step_by(batch_rows) {
            let batch = corpus.block(first..rows.min(first + batch_rows))?;
            device.scan(&corpus.scan_of_centers(&batch), probes.starting_at(first))?;
        }
        let (lists, squares) = probes.read(device, 1)?;
        Ok((Self { lists, squares }, probes))
    }
}
