//! Product quantisation of rows' residuals from their centers.

use crate::{
    device::{
        DeviceMatrix, ProductQuantizer,
        cuda::{
            Cuda,
            arguments::CodesArguments,
            gpu::PLAIN_WORK,
            kernel::{Kernel, Launch, WARP},
        },
    },
    error::Result,
};

/// Launches the `kernel` that makes the codes from the rows, or the rows from the codes.
pub fn convert(
    cuda: &Cuda,
    kernel: &Kernel<CodesArguments>,
    quantizer: ProductQuantizer<Cuda>,
    rows: &DeviceMatrix<Cuda>,
    codes: &DeviceMatrix<Cuda, u8>,
) -> Result<()> {
    let ProductQuantizer { codewords, dimension, subspaces, centers, assignment } = quantizer;
    for run in cuda.slices(rows.rows, PLAIN_WORK * (dimension * codewords.rows) as f64) {
        let arguments = CodesArguments {
            rows: rows.output_at(run.start),
            codes: codes.output_at(run.start),
            centers: centers.input(),
            codewords: codewords.input(),
            assignment: assignment.input_at(run.start),
            count: run.len() as u32,
            width: rows.width as u32,
            dimension: dimension as u32,
            subspaces: subspaces as u32,
            codeword_count: codewords.rows as u32,
        };
        cuda.launch(kernel, Launch::threads(run.len().next_multiple_of(WARP) * subspaces), arguments)?;
    }
    Ok(())
}
