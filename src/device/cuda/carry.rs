//! The two halves of the anchor carry.

use super::{Cuda, launch::Launch};
use crate::{
    device::{Carry, Device, Points, Table, Ties},
    error::Result,
};

pub fn stress(cuda: &Cuda, distances: &Table<Cuda>, clusters: &[f32]) -> Result<Vec<[f32; 4]>> {
    let (clusters, out) = (cuda.upload(clusters, 1)?, cuda.table(distances.rows, 1)?);
    let (count, width) = (distances.rows as u32, distances.width as u32);
    cuda.launch(
        "stress",
        Launch::warps(distances.rows),
        &[&distances.address(), &count, &width, &clusters.address(), &out.address()],
    )?;
    cuda.download(&out)
}

pub fn drift(cuda: &Cuda, ties: &Ties<Cuda>, carry: &Carry, points: &mut Points<Cuda>) -> Result<()> {
    let clusters = cuda.upload(&carry.clusters, 1)?;
    points.launch_with_ties(cuda, "drift", ties, clusters.address(), carry.falloff)
}
