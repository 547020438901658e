//! The neighbour search on tensor cores.

use bytemuck::{Pod, Zeroable};

use super::{
    Cuda,
    launch::{Launch, THREADS},
    route::Visitors,
};
use crate::{
    device::{Device, MISSING, Nearest, Scan},
    error::Result,
};

/// The queries of a block.
pub const TILE: usize = 128;
const SHARED_BYTES: usize = 54_528;
/// The widest rows that a warp keeps in registers.
const NARROW: usize = 128;
/// The fewest candidates worth a block of their own.
const LEAST_SHARE: usize = 1024;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    queries: u64,
    candidates: u64,
    centers: u64,
    list_offsets: u64,
    members: u64,
    visitor_offsets: u64,
    visitors: u64,
    tile_offsets: u64,
    keys: u64,
    locks: u64,
    query_count: u32,
    candidate_count: u32,
    lists: u32,
    width: u32,
    k: u32,
    key_stride: u32,
    first_candidate: u32,
    first_query: u32,
    tolerance: f32,
    padding: f32,
}

pub fn scan(cuda: &Cuda, scan: &Scan<Cuda>, nearest: &mut Nearest<Cuda>) -> Result<()> {
    let (queries, width) = (scan.batch.len(), scan.queries.width);
    let common = Arguments {
        queries: scan.queries.at(scan.batch.start),
        candidates: scan.candidates.address(),
        keys: nearest.keys.address(),
        query_count: queries as u32,
        candidate_count: scan.candidates.rows as u32,
        width: width as u32,
        k: nearest.k as u32,
        key_stride: nearest.keys.width as u32,
        first_candidate: scan.first_candidate as u32,
        first_query: scan.first_query.map_or(MISSING, |first| first as u32),
        // In few dimensions rounding errors have little to cancel against, and recomputing is cheap.
        tolerance: scan.tolerance * (width as f32 / 64.0).min(1.0),
        ..Arguments::default()
    };
    // `shared` says whether a query is in more than one block.
    let launch = |blocks: [usize; 2], shared: bool, arguments: Arguments| {
        let locks = shared.then(|| cuda.filled::<u32>(queries, 1, 0)).transpose()?;
        let arguments = Arguments { locks: locks.as_ref().map_or(0, |locks| locks.address()), ..arguments };
        let name = if width <= NARROW { "scan_narrow" } else { "scan_wide" };
        cuda.launch(name, Launch { blocks, threads: THREADS, shared_bytes: SHARED_BYTES }, &[&arguments])
    };

    let Some(route) = &scan.route else {
        // Few queries cannot fill the GPU, so then the candidates are shared out too.
        let tiles = queries.div_ceil(TILE);
        let shares = (2 * cuda.multiprocessors / tiles.max(1)).min(scan.candidates.rows / LEAST_SHARE).max(1);
        return launch([tiles, shares], shares > 1, common);
    };
    for ranks in route.passes() {
        let visitors = Visitors::new(cuda, route, ranks.clone())?;
        let routed = Arguments {
            centers: route.centers.address(),
            list_offsets: route.lists.offsets.address(),
            members: route.lists.members.address(),
            visitor_offsets: visitors.offsets.address(),
            visitors: visitors.queries.address(),
            tile_offsets: visitors.tile_offsets.address(),
            lists: route.lists.count() as u32,
            ..common
        };
        // Only the GPU knows how many tiles there are; the blocks beyond them return at once.
        launch([visitors.queries.rows / TILE + route.lists.count(), 1], ranks.len() > 1, routed)?;
    }
    Ok(())
}
