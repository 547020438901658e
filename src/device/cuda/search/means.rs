//! The mean of each list's rows.

use crate::{
    device::{
        DeviceMatrix, InvertedLists,
        cuda::{
            Cuda,
            arguments::{MEANS, MeansArguments},
            kernel::{Launch, THREADS, WARP},
        },
        memory::DeviceMemory,
    },
    error::Result,
};

pub fn means(cuda: &Cuda, rows: &DeviceMatrix<Cuda>, lists: &InvertedLists<Cuda>) -> Result<Vec<f32>> {
    let (out, columns) = (cuda.matrix(lists.count(), rows.width)?, rows.width.next_power_of_two().min(WARP));
    let arguments = MeansArguments {
        rows: rows.input(),
        offsets: lists.offsets.input(),
        members: lists.members.input(),
        out: out.output(),
        width: rows.width as u32,
        columns: columns as u32,
    };
    let blocks = [lists.count(), rows.width.div_ceil(columns)];
    cuda.launch(&MEANS, Launch { blocks, threads: THREADS }, arguments)?;
    cuda.download(&out)
}
