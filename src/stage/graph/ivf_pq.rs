//! IVF-PQ: the rows stay on the device as codes. A block at a time is decoded and scanned as any other,
//! and each query's shortlist is then ranked again by its true distances, from the input.

use rayon::prelude::*;

use crate::{
    artifact::Codebook,
    device::{Device, DeviceMatrix, MISSING, ProductQuantizer},
    error::Result,
    matrix::Matrix,
    stage::rows::{RowsInSpace, load_padded},
};

pub struct EncodedRows<D: Device> {
    codewords: DeviceMatrix<D>,
    dimension: usize,
    subspaces: usize,
    /// Each block's centers and codes.
    blocks: Vec<(DeviceMatrix<D, u32>, DeviceMatrix<D, u8>)>,
    /// The shortlist has this many candidates for each neighbour wanted.
    pub rerank: usize,
}

impl<D: Device> EncodedRows<D> {
    pub fn new(device: &D, codebook: &Codebook, dimension: usize, rerank: usize) -> Result<Self> {
        let codewords = load_padded(device, &Matrix::new(codebook.codewords.clone(), dimension))?;
        Ok(Self { codewords, dimension, subspaces: codebook.subspaces, blocks: Vec::new(), rerank })
    }

    fn quantizer<'a>(
        &'a self,
        centers: &'a DeviceMatrix<D>,
        assignment: &'a DeviceMatrix<D, u32>,
    ) -> ProductQuantizer<'a, D> {
        ProductQuantizer {
            codewords: &self.codewords,
            dimension: self.dimension,
            subspaces: self.subspaces,
            centers,
            assignment,
        }
    }

    /// Encodes the next block.
    pub fn push(
        &mut self,
        device: &D,
        rows: &DeviceMatrix<D>,
        centers: &DeviceMatrix<D>,
        assignment: &[u32],
    ) -> Result<()> {
        // A row that is in no list is never scanned, so any center will do.
        let assignment: Vec<u32> =
            assignment.iter().map(|&center| if center == MISSING { 0 } else { center }).collect();
        let assignment = device.upload(&assignment, 1)?;
        let codes = device.encode(self.quantizer(centers, &assignment), rows)?;
        self.blocks.push((assignment, codes));
        Ok(())
    }

    pub fn decode(&self, device: &D, block: usize, centers: &DeviceMatrix<D>) -> Result<DeviceMatrix<D>> {
        let (assignment, codes) = &self.blocks[block];
        device.decode(self.quantizer(centers, assignment), codes)
    }
}

/// Writes the `k` truly nearest of each shortlist, and the d² to each. Query `i` is row `row(i)` of the source.
pub fn rerank(
    source: RowsInSpace,
    row: impl Fn(usize) -> usize + Sync,
    shortlists: &Matrix<u32>,
    (ids, distances): (&mut [u32], &mut [f32]),
) {
    let k = ids.len() / shortlists.rows();
    let scratch = || (Vec::new(), Vec::new());
    ids.par_chunks_mut(k).zip(distances.par_chunks_mut(k)).enumerate().for_each_init(
        scratch,
        |(vectors, ranked), (query, (ids, distances))| {
            let shortlist = shortlists.row(query);
            let shortlist = &shortlist[..shortlist.partition_point(|&id| id != MISSING)];
            let squares = source.squares(row(query), shortlist, vectors);
            ranked.clear();
            ranked.extend(squares.into_iter().zip(shortlist).map(|(square, &id)| (square.to_bits(), id)));
            ranked.sort_unstable();
            ranked.resize(k, (f32::NAN.to_bits(), MISSING));
            for (&(square, found), (id, distance)) in ranked.iter().zip(ids.iter_mut().zip(distances)) {
                (*id, *distance) = (found, f32::from_bits(square));
            }
        },
    );
}
