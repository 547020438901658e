//! Trains the product quantiser: k-means of the residuals from the centers, in each subspace apart.

use super::rows::{RowsInSpace, load_padded};
use crate::{
    artifact::Codebook,
    device::{Device, ProductQuantizer, Scan, subspace},
    error::Result,
    matrix::Matrix,
    random::{Purpose, Random},
};

const ROWS_PER_CODEWORD: usize = 64;
const ROUNDS: usize = 10;

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct CodeParameters {
    pub code_bytes: usize,
    pub code_bits: usize,
}

pub fn train<D: Device>(
    device: &D,
    source: RowsInSpace,
    centers: &Matrix<f32>,
    parameters: CodeParameters,
    seed: u64,
) -> Result<Codebook> {
    let (dimension, width, subspaces) = (centers.width(), source.width(), parameters.code_bytes);
    let (count, random) = ((1 << parameters.code_bits).min(source.rows()), Random::new(seed, Purpose::Codebook));
    let rows = random.sample(ROWS_PER_CODEWORD * count, source.rows());
    let (sample, center_table) =
        (source.load(device, rows.len(), |index| rows[index] as usize)?, load_padded(device, centers)?);
    let (nearest, _) = Scan::all(&sample, 0..rows.len(), &center_table).nearest(device, 1)?.read(device, 1)?;
    let (assignment, values) = (device.upload(&nearest, 1)?, device.download(&sample)?);
    let residual =
        |index: usize, axis: usize| values[index * width + axis] - centers.row(nearest[index] as usize)[axis];

    let first = random.fork(1).sample(count, rows.len());
    let mut codewords: Vec<f32> =
        (0..count * dimension).map(|at| residual(first[at / dimension] as usize, at % dimension)).collect();
    for _ in 0..ROUNDS {
        let table = load_padded(device, &Matrix::new(codewords.clone(), dimension))?;
        let quantizer = ProductQuantizer {
            codewords: &table,
            dimension,
            subspaces,
            centers: &center_table,
            assignment: &assignment,
        };
        let mut sums = vec![(0.0, 0); codewords.len()];
        for (at, code) in device.download(&device.encode(quantizer, &sample)?)?.into_iter().enumerate() {
            for axis in subspace(at % subspaces, subspaces, dimension) {
                let (sum, members) = &mut sums[usize::from(code) * dimension + axis];
                (*sum, *members) = (*sum + f64::from(residual(at / subspaces, axis)), *members + 1);
            }
        }
        for (codeword, (sum, members)) in codewords.iter_mut().zip(sums).filter(|(_, (_, members))| *members > 0) {
            *codeword = (sum / f64::from(members)) as f32;
        }
    }
    Ok(Codebook { subspaces, codewords })
}
