//! Affinities on the CPU.

mod calibrate;
mod symmetrize;

use super::Cpu;
use crate::{
    device::{Affinities, Calibration, Csr, DeviceMatrix},
    error::Result,
    matrix::Matrix,
};

impl Affinities for Cpu {
    fn calibrate(&self, calibration: Calibration) -> Result<DeviceMatrix<Self>> {
        calibrate::calibrate(self, calibration)
    }

    fn symmetrize(&self, neighbors: &Matrix<u32>, probabilities: &DeviceMatrix<Self>) -> Result<Csr> {
        Ok(symmetrize::symmetrize(neighbors, &probabilities.values))
    }
}
