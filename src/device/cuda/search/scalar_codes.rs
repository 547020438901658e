//! Rounds rows to one byte a coordinate.

use crate::{
    device::{
        DeviceMatrix,
        cuda::{
            Cuda,
            arguments::{SCALAR_CODES, ScalarCodesArguments},
            kernel::Launch,
        },
    },
    error::Result,
};

pub fn scalar_codes(cuda: &Cuda, rows: &DeviceMatrix<Cuda>, words: usize) -> Result<DeviceMatrix<Cuda, u32>> {
    let codes = cuda.matrix(rows.rows, words)?;
    let arguments = ScalarCodesArguments {
        rows: rows.input(),
        codes: codes.output(),
        count: rows.rows as u32,
        width: rows.width as u32,
        words: words as u32,
    };
    cuda.launch(&SCALAR_CODES, Launch::warps(rows.rows), arguments).map(|()| codes)
}
