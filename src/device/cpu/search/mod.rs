//! Nearest-neighbour search on the CPU.

mod codes;
mod distances;
mod means;
mod refine;
mod scalar_codes;
mod scan;
mod tile;

use rayon::prelude::*;

use super::Cpu;
use crate::{
    device::{
        DeviceMatrix, DeviceMemory, Hops, InvertedLists, LINKS, NeighborSearch, ProductQuantizer, Scan, TopK,
        link_back, link_forward,
    },
    error::Result,
};

impl NeighborSearch for Cpu {
    const BATCH_ROWS: usize = 1 << 18;
    const BATCH_WORK: f64 = 1e12;
    const ROUND_ROWS: f64 = 4000.0;
    const ROUND_WORK: f64 = 3.5e5;

    fn scan(&self, scan: &Scan<Self>, nearest: &mut TopK<Self>) -> Result<()> {
        scan::scan(self, scan, nearest)
    }

    fn refine(&self, scan: &Scan<Self>, hops: &Hops<Self>, nearest: &mut TopK<Self>) -> Result<()> {
        refine::refine(self.level, scan, hops, nearest);
        Ok(())
    }

    fn link_forward(&self, TopK { keys, k, .. }: &TopK<Self>) -> Result<DeviceMatrix<Self, u32>> {
        self.build(keys.rows, LINKS, |first, rows| {
            for (row, links) in (first..).zip(rows.chunks_exact_mut(LINKS)) {
                link_forward(row, keys.row(row)[..*k].iter().map(|&key| key as u32), links);
            }
        })
    }

    fn link_back(&self, links: &mut DeviceMatrix<Self, u32>) -> Result<()> {
        link_back(&mut links.values);
        Ok(())
    }

    fn scalar_codes(&self, rows: &DeviceMatrix<Self>, words: usize) -> Result<DeviceMatrix<Self, u32>> {
        scalar_codes::scalar_codes(self, rows, words)
    }

    fn distances(&self, from: &DeviceMatrix<Self>, to: &DeviceMatrix<Self>) -> Result<DeviceMatrix<Self>> {
        distances::distances(self, from, to)
    }

    fn encode(&self, quantizer: ProductQuantizer<Self>, rows: &DeviceMatrix<Self>) -> Result<DeviceMatrix<Self, u8>> {
        codes::encode(self, quantizer, rows)
    }

    fn decode(&self, quantizer: ProductQuantizer<Self>, codes: &DeviceMatrix<Self, u8>) -> Result<DeviceMatrix<Self>> {
        codes::decode(self, quantizer, codes)
    }

    fn means(&self, rows: &DeviceMatrix<Self>, lists: &InvertedLists<Self>) -> Result<Vec<f32>> {
        Ok(means::means(rows, lists))
    }
}

impl TopK<Cpu> {
    /// Returns the keys of a search's query.
    #[inline(always)]
    fn of(&self, query: usize) -> &[u64] {
        self.keys.row(self.first + query)
    }

    /// Returns the keys of each of a search's `queries`.
    fn each(&mut self, queries: usize) -> impl IndexedParallelIterator<Item = &mut [u64]> {
        let width = self.keys.width;
        self.keys.values[self.first * width..][..queries * width].par_chunks_mut(width).with_min_len(1024)
    }
}
