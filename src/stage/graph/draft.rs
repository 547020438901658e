//! The graph between its passes. Where all rows' keys fit the device they stay there, and where not, each batch takes
//! its own there and back.

use std::ops::Range;

use rayon::prelude::*;

use super::{builder::GraphBuilder, refiner::Links};
use crate::{
    device::{Device, LINKS, TopK, link_back, link_forward, zeroed},
    error::Result,
    matrix::Matrix,
};

pub struct DraftGraph<'a, D: Device> {
    device: &'a D,
    /// Its neighbours are out of date while there are resident ones.
    pub graph: &'a mut GraphBuilder,
    resident: Option<TopK<D>>,
}

impl<'a, D: Device> DraftGraph<'a, D> {
    /// Goes on from the rows that the `graph` has.
    pub fn new(device: &'a D, graph: &'a mut GraphBuilder, is_resident: bool) -> Result<Self> {
        let rows = graph.neighbors.ids.len() / graph.neighbors.width;
        let resident = is_resident.then(|| graph.resume(device, rows, |row| row)).transpose()?;
        Ok(Self { device, graph, resident })
    }

    /// Lets `search` improve the neighbours of some consecutive rows.
    pub fn improve(&mut self, rows: Range<usize>, search: impl FnOnce(&mut TopK<D>) -> Result<()>) -> Result<()> {
        match &mut self.resident {
            Some(nearest) => search(nearest.starting_at(rows.start))?,
            None => {
                let mut nearest = self.graph.resume(self.device, rows.len(), |query| rows.start + query)?;
                search(&mut nearest)?;
                nearest.read_into(self.device, nearest.k, self.graph.neighbors.rows(rows.clone()))?;
            }
        }
        self.graph.rows = self.graph.rows.max(rows.end);
        Ok(())
    }

    /// Returns a copy of some rows' neighbours.
    pub fn copy(&self, rows: &[u32]) -> Result<TopK<D>> {
        match &self.resident {
            Some(nearest) => nearest.take_rows(self.device, rows),
            None => self.graph.resume(self.device, rows.len(), |query| rows[query] as usize),
        }
    }

    /// Returns all rows' links, which are on the device if they `fit`.
    pub fn links(&self, fit: bool) -> Result<Links<D>> {
        let forward = |first: usize, rows: &mut [u32]| {
            for (row, links) in (first..).zip(rows.chunks_exact_mut(LINKS)) {
                link_forward(row, self.graph.neighbors.row(row).0.iter().copied(), links);
            }
        };
        let mut links = match &self.resident {
            Some(nearest) => self.device.link_forward(nearest)?,
            None if fit => self.device.build(self.graph.rows, LINKS, forward)?,
            None => {
                let mut links = zeroed(self.graph.rows * LINKS);
                links.par_chunks_mut(LINKS).enumerate().for_each(|(row, links)| forward(row, links));
                link_back(&mut links);
                return Ok(Links::OnHost(Matrix::new(links, LINKS)));
            }
        };
        self.device.link_back(&mut links).map(|()| Links::Resident(links))
    }

    /// Brings the graph on the host up to date.
    pub fn download(&mut self) -> Result<()> {
        let Some(nearest) = &self.resident else { return Ok(()) };
        let neighbors = &mut self.graph.neighbors;
        nearest.read_into(self.device, nearest.k, (&mut neighbors.ids, &mut neighbors.distances))
    }
}
