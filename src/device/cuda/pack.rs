//! Packs the affinities as edges. They reach the GPU in their own order, a range of rows at a time.

use super::{Cuda, launch::Launch};
use crate::{
    device::{Device, Packet, Packing, Table},
    error::Result,
};

pub fn pack(cuda: &Cuda, packing: Packing, starts: &Table<Cuda, u64>, count: usize) -> Result<Table<Cuda, Packet>> {
    let (packets, ranks) = (cuda.table(count, 1)?, cuda.upload(packing.ranks, 1)?);
    for rows in cuda.row_ranges(packing.offsets) {
        let entries = packing.offsets[rows.start] as usize..packing.offsets[rows.end] as usize;
        let offsets = cuda.upload(&packing.offsets[rows.start..=rows.end], 1)?;
        let (columns, weights) =
            (cuda.upload(&packing.columns[entries.clone()], 1)?, cuda.upload(&packing.weights[entries], 1)?);
        let (first, count) = (rows.start as u32, rows.len() as u32);
        cuda.launch(
            "pack_edges",
            Launch::warps(rows.len()),
            &[
                &offsets.address(),
                &columns.address(),
                &weights.address(),
                &first,
                &count,
                &ranks.address(),
                &starts.address(),
                &packets.address(),
            ],
        )?;
    }
    Ok(packets)
}
