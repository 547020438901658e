//! Nearest-neighbour search on the CPU.

mod codes;
mod distances;
mod means;
mod refine;
mod scan;
mod tile;

use super::Cpu;
use crate::{
    device::{DeviceMatrix, Hops, InvertedLists, NeighborSearch, ProductQuantizer, Scan, TopK},
    error::Result,
};

impl NeighborSearch for Cpu {
    const BATCH_ROWS: usize = 1 << 18;
    const BATCH_WORK: f64 = 1e12;

    fn scan(&self, scan: &Scan<Self>, nearest: &mut TopK<Self>) -> Result<()> {
        scan::scan(self.level, scan, nearest);
        Ok(())
    }

    fn refine(&self, scan: &Scan<Self>, hops: &Hops<Self>, nearest: &mut TopK<Self>) -> Result<()> {
        refine::refine(self.level, scan, hops, nearest);
        Ok(())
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
