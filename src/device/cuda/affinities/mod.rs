//! Affinities on the GPU.

mod symmetrize;

use super::{
    Cuda,
    arguments::{CALIBRATE, CalibrateArguments},
};
use crate::{
    device::{Affinities, Calibration, Csr, DeviceMatrix, cuda::kernel::Launch},
    error::Result,
};

impl Affinities for Cuda {
    fn calibrate(
        &self,
        matrix: &mut DeviceMatrix<Self>,
        Calibration { squared, perplexity }: Calibration,
    ) -> Result<()> {
        let arguments = CalibrateArguments {
            matrix: matrix.output(),
            rows: matrix.rows as u64,
            k: matrix.width as u32,
            squared: squared.into(),
            perplexity,
            most_steps: Calibration::MOST_STEPS,
            tolerance: Calibration::TOLERANCE,
            most_log_beta: Calibration::MOST_LOG_BETA,
        };
        self.launch(&CALIBRATE, Launch::warps(matrix.rows), arguments)
    }

    fn symmetrize(&self, neighbors: &DeviceMatrix<Self, u32>, probabilities: &DeviceMatrix<Self>) -> Result<Csr> {
        symmetrize::symmetrize(self, neighbors, probabilities)
    }
}
