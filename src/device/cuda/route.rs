//! Groups queries by the lists that they probe.

use std::ops::Range;

use super::{
    Cuda,
    launch::{Launch, THREADS},
    scan::TILE,
};
use crate::{
    device::{Device, Route, Table},
    error::Result,
};

pub struct Visitors {
    /// Each list's queries, and where those start.
    pub queries: Table<Cuda, u32>,
    pub offsets: Table<Cuda, u32>,
    /// How many tiles of queries the lists before each have.
    pub tile_offsets: Table<Cuda, u32>,
}

impl Visitors {
    /// For the probes of the given `ranks`.
    pub fn new(cuda: &Cuda, route: &Route<Cuda>, ranks: Range<usize>) -> Result<Self> {
        let (lists, probes) = (route.lists.count(), &route.probes.keys);
        let pairs = probes.rows * ranks.len();
        let visitors = Self {
            queries: cuda.table(pairs, 1)?,
            offsets: cuda.table(lists + 1, 1)?,
            tile_offsets: cuda.table(lists + 1, 1)?,
        };
        let cursors = cuda.filled::<u32>(lists + 1, 1, 0)?;
        let sweep = |queries: u64| {
            let [stride, first, count] = [probes.width, ranks.start, ranks.len()].map(|value| value as u32);
            cuda.launch(
                "route_visitors",
                Launch::threads(pairs),
                &[&probes.address(), &stride, &first, &count, &(pairs as u64), &cursors.address(), &queries],
            )
        };
        sweep(0)?;
        let (offsets, tile_offsets) = (visitors.offsets.address(), visitors.tile_offsets.address());
        cuda.launch(
            "route_offsets",
            Launch::blocks(1, THREADS),
            &[&cursors.address(), &(lists as u32), &(TILE as u32), &offsets, &tile_offsets],
        )?;
        sweep(visitors.queries.address())?;
        Ok(visitors)
    }
}
