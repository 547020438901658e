//! Follows the links of a round of refinement, wherever they are.

use std::borrow::Cow;

use super::corpus::{Corpus, Queries};
use crate::{
    device::{Device, DeviceMatrix, Hops, LINK_BYTES, LINKS, MISSING, TopK},
    error::Result,
    matrix::Matrix,
};

/// Every row's links.
pub enum Links<D: Device> {
    Resident(DeviceMatrix<D, u32>),
    /// They do not fit the device, so each batch brings those that it follows.
    OnHost(Matrix<u32>),
}

impl<D: Device> Links<D> {
    /// Moves links to the device if they `fit`.
    pub fn new(device: &D, links: Matrix<u32>, fit: bool) -> Result<Self> {
        Ok(if fit { Self::Resident(device.upload(links.values(), LINKS)?) } else { Self::OnHost(links) })
    }

    pub fn values(&self, device: &D) -> Result<Cow<'_, [u32]>> {
        match self {
            Self::Resident(links) => device.download(links).map(Cow::Owned),
            Self::OnHost(links) => Ok(Cow::Borrowed(links.values())),
        }
    }
}

/// The links, with what a device needs to follow them.
pub struct Refiner<'a, D: Device> {
    pub links: Links<D>,
    pub assignment: &'a DeviceMatrix<D, u32>,
    pub codes: Option<&'a DeviceMatrix<D, u32>>,
}

impl<D: Device> Refiner<'_, D> {
    /// Returns what each query of a batch takes on the device, beyond what it takes in a scan.
    pub fn query_bytes(&self) -> usize {
        LINK_BYTES * if matches!(self.links, Links::Resident(_)) { 1 } else { 1 + LINKS }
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
            let hops = Hops { starts, first_start, links, assignment: self.assignment, codes: self.codes };
            corpus.for_each_block(queries, Some((probes, 0..nprobe)), |scan| device.refine(scan, &hops, nearest))
        };
        match (&self.links, queries.first_id) {
            (Links::Resident(links), Some(first)) => follow(links, first, links),
            (Links::Resident(links), None) => {
                follow(&device.take_rows(links, &Vec::from_iter((0..count).map(|query| row(query) as u32)))?, 0, links)
            }
            (Links::OnHost(all), _) => {
                let links = device.build(count * LINKS, LINKS, |first, rows: &mut [u32]| {
                    for (hop, links) in (first..).zip(rows.chunks_exact_mut(LINKS)) {
                        match all.row(row(hop / LINKS))[hop % LINKS] {
                            MISSING => links.fill(MISSING),
                            id => links.copy_from_slice(all.row(id as usize)),
                        }
                    }
                })?;
                follow(&device.upload(&Vec::from_iter(0..links.rows as u32), LINKS)?, 0, &links)
            }
        }
    }
}
