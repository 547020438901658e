//! All distances between two tables.

use super::{
    Cuda,
    launch::{Launch, PLAIN_WORK, THREADS, WARP},
};
use crate::{
    device::{LANES, Table},
    error::Result,
};

pub fn distances(cuda: &Cuda, from: &Table<Cuda>, to: &Table<Cuda>) -> Result<Table<Cuda>> {
    let out = cuda.table(from.rows, to.rows.next_multiple_of(LANES))?;
    for rows in cuda.slices(from.rows, PLAIN_WORK * (to.rows * from.width) as f64) {
        let launch =
            Launch { blocks: [out.width.div_ceil(WARP), rows.len().div_ceil(WARP)], threads: THREADS, shared_bytes: 0 };
        let [from_rows, to_rows, width, out_width] =
            [rows.len(), to.rows, from.width, out.width].map(|value| value as u32);
        cuda.launch(
            "distances",
            launch,
            &[&from.at(rows.start), &from_rows, &to.address(), &to_rows, &width, &out.at(rows.start), &out_width],
        )?;
    }
    Ok(out)
}
