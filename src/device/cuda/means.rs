//! The mean of each list's rows.

use super::{
    Cuda,
    launch::{Launch, THREADS, WARP},
};
use crate::{
    device::{Device, Lists, Table},
    error::Result,
};

pub fn means(cuda: &Cuda, rows: &Table<Cuda>, lists: &Lists<Cuda>) -> Result<Vec<f32>> {
    let (out, columns) = (cuda.table(lists.count(), rows.width)?, rows.width.next_power_of_two().min(WARP));
    let launch = Launch { blocks: [lists.count(), rows.width.div_ceil(columns)], threads: THREADS, shared_bytes: 0 };
    let (offsets, members) = (lists.offsets.address(), lists.members.address());
    cuda.launch(
        "means",
        launch,
        &[&rows.address(), &(rows.width as u32), &offsets, &members, &(columns as u32), &out.address()],
    )?;
    cuda.download(&out)
}
