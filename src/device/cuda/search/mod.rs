//! Nearest-neighbour search on the GPU.

mod codes;
mod distances;
mod links;
mod means;
mod refine;
mod route;
mod scalar_codes;
mod scan;

use super::{
    Cuda,
    arguments::{DECODE, ENCODE},
};
use crate::{
    device::{DeviceMatrix, Hops, InvertedLists, NeighborSearch, ProductQuantizer, Scan, TopK},
    error::Result,
};

impl NeighborSearch for Cuda {
    const BATCH_ROWS: usize = 1 << 23;
    const BATCH_WORK: f64 = 2e14;
    const ROUND_ROWS: f64 = 12_000.0;
    const ROUND_WORK: f64 = 1.5e6;

    fn scan(&self, scan: &Scan<Self>, nearest: &mut TopK<Self>) -> Result<()> {
        scan::scan(self, scan, nearest)
    }

    fn refine(&self, scan: &Scan<Self>, hops: &Hops<Self>, nearest: &mut TopK<Self>) -> Result<()> {
        refine::refine(self, scan, hops, nearest)
    }

    fn link_forward(&self, nearest: &TopK<Self>) -> Result<DeviceMatrix<Self, u32>> {
        links::link_forward(self, nearest)
    }

    fn link_back(&self, links: &mut DeviceMatrix<Self, u32>) -> Result<()> {
        links::link_back(self, links)
    }

    fn scalar_codes(&self, rows: &DeviceMatrix<Self>, words: usize) -> Result<DeviceMatrix<Self, u32>> {
        scalar_codes::scalar_codes(self, rows, words)
    }

    fn distances(&self, from: &DeviceMatrix<Self>, to: &DeviceMatrix<Self>) -> Result<DeviceMatrix<Self>> {
        distances::distances(self, from, to)
    }

    fn encode(&self, quantizer: ProductQuantizer<Self>, rows: &DeviceMatrix<Self>) -> Result<DeviceMatrix<Self, u8>> {
        let codes = self.matrix(rows.rows, quantizer.subspaces)?;
        codes::convert(self, &ENCODE, quantizer, rows, &codes).map(|()| codes)
    }

    fn decode(&self, quantizer: ProductQuantizer<Self>, codes: &DeviceMatrix<Self, u8>) -> Result<DeviceMatrix<Self>> {
        let rows = self.matrix(codes.rows, quantizer.centers.width)?;
        codes::convert(self, &DECODE, quantizer, &rows, codes).map(|()| rows)
    }

    fn means(&self, rows: &DeviceMatrix<Self>, lists: &InvertedLists<Self>) -> Result<Vec<f32>> {
        means::means(self, rows, lists)
    }
}
