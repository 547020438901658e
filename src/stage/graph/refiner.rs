//! The links along which a round of refinement looks for each row's neighbours' neighbours.

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::{
    builder::Ranking,
    corpus::{Corpus, Queries},
};
use crate::{
    device::{Device, DeviceMatrix, Hops, LINK_BYTES, LINKS, MISSING, TopK, shared, zeroed},
    error::Result,
    matrix::Matrix,
};

/// A row's first half of the links go to itself and its nearest neighbours, and the second to rows that have it as
/// theirs.
const HALF: usize = LINKS / 2;

/// Returns every row's links.
///
/// A reverse link takes the slot of the rank that its edge has, and the lowest id wins a slot. That loses some of a
/// hub's, which has plenty, and needs neither sorting nor further memory.
pub fn links(neighbors: &Ranking) -> Matrix<u32> {
    let forward = |row: usize| &neighbors.row(row).0[..neighbors.width.min(HALF - 1)];
    let mut links = zeroed(neighbors.ids.len() / neighbors.width * LINKS);
    links.par_chunks_mut(LINKS).enumerate().for_each(|(row, links): (_, &mut [u32])| {
        links.fill(MISSING);
        links[0] = row as u32;
        links[1..][..forward(row).len()].copy_from_slice(forward(row));
    });
    let slots = shared(&mut links);
    neighbors.ids.par_chunks(neighbors.width).enumerate().for_each(|(row, ids)| {
        for (rank, &id) in ids.iter().take(HALF).enumerate().filter(|(_, id)| **id != MISSING) {
            if !forward(id as usize).contains(&(row as u32)) {
                slots[id as usize * LINKS + HALF + rank].fetch_min(row as u32, Relaxed);
            }
        }
    });
    Matrix::new(links, LINKS)
}

/// The links, with what a device needs to follow them.
pub struct Refiner<'a, D: Device> {
    pub links: Matrix<u32>,
    /// Where the links do not fit the device, each batch brings those that it follows.
    resident: Option<DeviceMatrix<D, u32>>,
    assignment: &'a DeviceMatrix<D, u32>,
}

impl<'a, D: Device> Refiner<'a, D> {
    pub fn new(device: &D, links: Matrix<u32>, fit: bool, assignment: &'a DeviceMatrix<D, u32>) -> Result<Self> {
        Ok(Self { resident: fit.then(|| device.upload(links.values(), LINKS)).transpose()?, links, assignment })
    }

    /// Returns what each query of a batch takes on the device, beyond what it takes in a scan.
    pub fn query_bytes(&self) -> usize {
        LINK_BYTES * if self.resident.is_some() { 1 } else { 1 + LINKS }
    }

    /// Improves the `nearest` of queries that are the corpus's rows `row(0)`, `row(1)` and so on.
    pub fn refine(
        &self,
        corpus: &Corpus<D>,
        queries: &Queries<D>,
        row: impl Fn(usize) -> usize + Sync,
        (probes, nprobe): (&TopK<D>, usize),
        nearest: &mut TopK<D>,
    ) -> Result<()> {
        let (device, count) = (&corpus.device, queries.len());
        let mut follow = |starts: &_, first_start, links: &_| {
            let hops = Hops { starts, first_start, links, assignment: self.assignment };
            corpus.for_each_block(queries, Some((probes, 0..nprobe)), |scan| device.refine(scan, &hops, nearest))
        };
        match (&self.resident, queries.first_id) {
            (Some(links), Some(first)) => follow(links, first, links),
            (Some(links), None) => follow(&self.take(device, count, |query| row(query) as u32)?, 0, links),
            (None, _) => {
                let links = self.take(device, count * LINKS, |hop| self.links.row(row(hop / LINKS))[hop % LINKS])?;
                follow(&device.upload(&Vec::from_iter(0..links.rows as u32), LINKS)?, 0, &links)
            }
        }
    }

    /// Uploads the links of the rows `id(0)` to `id(count - 1)`. A [`MISSING`] row has none.
    fn take(&self, device: &D, count: usize, id: impl Fn(usize) -> u32 + Sync) -> Result<DeviceMatrix<D, u32>> {
        device.build(count, LINKS, |first, rows: &mut [u32]| {
            for (links, id) in rows.chunks_exact_mut(LINKS).zip((first..).map(&id)) {
                if id == MISSING { links.fill(MISSING) } else { links.copy_from_slice(self.links.row(id as usize)) }
            }
        })
    }
}
