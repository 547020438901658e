//! All distances between the rows of two matrices.

use crate::{
    device::{
        DeviceMatrix, LANES,
        cuda::{
            Cuda,
            arguments::{DISTANCES, DistancesArguments},
            gpu::PLAIN_WORK,
            kernel::{Launch, THREADS, WARP},
        },
    },
    error::Result,
};

pub fn distances(cuda: &Cuda, from: &DeviceMatrix<Cuda>, to: &DeviceMatrix<Cuda>) -> Result<DeviceMatrix<Cuda>> {
    let out = cuda.matrix(from.rows, to.rows.next_multiple_of(LANES))?;
    for rows in cuda.slices(from.rows, PLAIN_WORK * (to.rows * from.width) as f64) {
        let arguments = DistancesArguments {
            from: from.input_at(rows.start),
            to: to.input(),
            out: out.output_at(rows.start),
            from_rows: rows.len() as u32,
            to_rows: to.rows as u32,
            width: from.width as u32,
            out_width: out.width as u32,
        };
        let blocks = [out.width.div_ceil(WARP), rows.len().div_ceil(WARP)];
        cuda.launch(&DISTANCES, Launch { blocks, threads: THREADS }, arguments)?;
    }
    Ok(out)
}
