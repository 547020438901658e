//! The pull of each point's centers.

use super::Cuda;
use crate::{
    device::{Points, Table, Ties},
    error::Result,
};

pub fn tether(
    cuda: &Cuda,
    ties: &Ties<Cuda>,
    centers: &Table<Cuda>,
    strength: f32,
    points: &mut Points<Cuda>,
) -> Result<()> {
    points.launch_with_ties(cuda, "tether", ties, centers.address(), strength)
}
