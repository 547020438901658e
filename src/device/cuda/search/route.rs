//! Groups queries by the inverted lists that they probe.

use std::ops::Range;

use crate::{
    device::{
        DeviceMatrix, Route,
        cuda::{
            Cuda,
            arguments::{ROUTE_OFFSETS, ROUTE_VISITORS, RouteOffsetsArguments, RouteVisitorsArguments},
            kernel::{Launch, MutPointer, THREADS},
        },
        memory::DeviceMemory,
    },
    error::Result,
};

/// The queries that probe each list.
pub struct Visitors {
    pub queries: DeviceMatrix<Cuda, u32>,
    /// Where each list's queries begin.
    pub offsets: DeviceMatrix<Cuda, u32>,
    /// How many tiles of queries the lists before each have.
    pub tile_offsets: DeviceMatrix<Cuda, u32>,
}

impl Visitors {
    /// Groups so many `queries` by their probes of the given `ranks`, for blocks that take a `tile` of queries each.
    pub fn new(cuda: &Cuda, route: &Route<Cuda>, queries: usize, ranks: Range<usize>, tile: usize) -> Result<Self> {
        let (lists, probes) = (route.lists.count(), &route.probes.keys);
        let pairs = queries * ranks.len();
        let visitors = Self {
            queries: cuda.matrix(pairs, 1)?,
            offsets: cuda.matrix(lists + 1, 1)?,
            tile_offsets: cuda.matrix(lists + 1, 1)?,
        };
        let cursors = cuda.filled(lists + 1, 1, 0)?;
        let count = RouteVisitorsArguments {
            probes: probes.input_at(route.probes.first),
            cursors: cursors.output(),
            visitors: MutPointer::default(),
            pairs: pairs as u64,
            stride: probes.width as u32,
            first_rank: ranks.start as u32,
            ranks: ranks.len() as u32,
        };
        let sum = RouteOffsetsArguments {
            cursors: cursors.output(),
            visitor_offsets: visitors.offsets.output(),
            tile_offsets: visitors.tile_offsets.output(),
            lists: lists as u32,
            tile: tile as u32,
        };
        let scatter = RouteVisitorsArguments { visitors: visitors.queries.output(), ..count };
        cuda.launch(&ROUTE_VISITORS, Launch::threads(pairs), count)?;
        cuda.launch(&ROUTE_OFFSETS, Launch::blocks(1, THREADS), sum)?;
        cuda.launch(&ROUTE_VISITORS, Launch::threads(pairs), scatter)?;
        Ok(visitors)
    }
}
