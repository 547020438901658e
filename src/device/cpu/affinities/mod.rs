//! Affinities on the CPU.

mod calibrate;
mod symmetrize;

use super::Cpu;
use crate::{
    device::{Affinities, Calibration, Csr, DeviceMatrix},
    error::Result,
};

impl Affinities for Cpu {
    fn calibrate(&self, rows: &mut DeviceMatrix<Self>, calibration: Calibration) -> Result<()> {
        calibrate::calibrate(self.level, rows, calibration);
        Ok(())
    }

    fn symmetrize(&self, neighbors: &DeviceMatrix<Self, u32>, probabilities: &DeviceMatrix<Self>) -> Result<Csr> {
        Ok(symmetrize::symmetrize(neighbors, &probabilities.values))
    }
}
