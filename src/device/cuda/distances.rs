//! All distances between two tables.

use super::{
    Cuda,
    launch::{Launch, THREADS, WARP},
};
use crate::{
    device::{LANES, Table},
    error::Result,
};

pub fn distances(cuda: &Cuda, from: &Table<Cuda>, to: &Table<Cuda>) -> Result<Table<Cuda>> {
    let out = cuda.table(from.rows, to.rows.next_multiple_of(LANES))?;
    let launch =
        Launch { blocks: [out.width.div_ceil(WARP), out.rows.div_ceil(WARP)], threads: THREADS, shared_bytes: 0 };
    let [from_rows, to_rows, width, out_width] = [from.rows, to.rows, from.width, out.width].map(|value| value as u32);
    cuda.launch(
        "distances",
        launch,
        &[&from.address(), &from_rows, &to.address(), &to_rows, &width, &out.address(), &out_width],
    )?;
    Ok(out)
}
