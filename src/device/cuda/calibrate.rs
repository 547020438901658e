//! Solves each row's β for the perplexity.

use super::{Cuda, launch::Launch};
use crate::{
    device::{Calibration, Device, Table},
    error::Result,
};

pub fn calibrate(cuda: &Cuda, calibration: Calibration) -> Result<Table<Cuda>> {
    let Calibration { distances, squared, perplexity } = calibration;
    let table = cuda.upload(distances.values(), distances.width())?;
    let (rows, k, squared) = (table.rows as u64, table.width as u32, u32::from(squared));
    let (steps, tolerance, most) = (Calibration::MOST_STEPS, Calibration::TOLERANCE, Calibration::MOST_LOG_BETA);
    cuda.launch(
        "calibrate",
        Launch::warps(table.rows),
        &[&table.address(), &rows, &k, &squared, &perplexity, &steps, &tolerance, &most],
    )?;
    Ok(table)
}
