//! Product quantisation of rows' residuals from their centers.

use bytemuck::{Pod, Zeroable};

use super::{
    Cuda,
    launch::{Launch, PLAIN_WORK, WARP},
};
use crate::{
    device::{Coding, Table},
    error::Result,
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    /// The rows, centers, words, assignment and codes.
    tables: [u64; 5],
    /// The rows' count, width and dimension, the subspaces and the words; then padding.
    sizes: [u32; 6],
}

fn launch(cuda: &Cuda, name: &str, coding: Coding<Cuda>, rows: &Table<Cuda>, codes: &Table<Cuda, u8>) -> Result<()> {
    let Coding { words, dimension, subspaces, centers, assignment } = coding;
    for run in cuda.slices(rows.rows, PLAIN_WORK * (dimension * words.rows) as f64) {
        let arguments = Arguments {
            tables: [
                rows.at(run.start),
                centers.address(),
                words.address(),
                assignment.at(run.start),
                codes.at(run.start),
            ],
            sizes: [run.len(), rows.width, dimension, subspaces, words.rows, 0].map(|size| size as u32),
        };
        cuda.launch(name, Launch::threads(run.len().next_multiple_of(WARP) * subspaces), &[&arguments])?;
    }
    Ok(())
}

pub fn encode(cuda: &Cuda, coding: Coding<Cuda>, rows: &Table<Cuda>) -> Result<Table<Cuda, u8>> {
    let codes = cuda.table(rows.rows, coding.subspaces)?;
    launch(cuda, "encode", coding, rows, &codes).map(|()| codes)
}

pub fn decode(cuda: &Cuda, coding: Coding<Cuda>, codes: &Table<Cuda, u8>) -> Result<Table<Cuda>> {
    let rows = cuda.table(codes.rows, coding.centers.width)?;
    launch(cuda, "decode", coding, &rows, codes).map(|()| rows)
}
