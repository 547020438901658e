//! The neighbour search on tensor cores.

use super::route::Visitors;
use crate::{
    device::{
        DeviceMatrix, MISSING, Scan, TopK,
        cuda::{
            Cuda,
            arguments::{SCAN_NARROW, SCAN_WIDE, ScanArguments},
            kernel::{Launch, THREADS},
        },
        host,
        memory::DeviceMemory,
    },
    error::Result,
};

/// The queries of a block.
const TILE: usize = 128;
const SHARED_BYTES: usize = 54_528;
/// The widest rows that a warp keeps in registers.
const NARROW: usize = 128;
/// The fewest candidates worth a block of their own.
const LEAST_SHARE: usize = 1024;
/// The candidates that a block stages at a time.
const STAGED: usize = 64;

pub fn scan(cuda: &Cuda, scan: &Scan<Cuda>, nearest: &mut TopK<Cuda>) -> Result<()> {
    let (queries, width) = (scan.batch.len(), scan.queries.width);
    let common = ScanArguments {
        queries: scan.queries.input_at(scan.batch.start),
        candidates: scan.candidates.input(),
        keys: nearest.keys.output(),
        query_count: queries as u32,
        candidate_count: scan.candidates.rows as u32,
        width: width as u32,
        k: nearest.k as u32,
        key_stride: nearest.keys.width as u32,
        first_candidate: scan.first_candidate as u32,
        first_query: scan.first_query.map_or(MISSING, |first| first as u32),
        // In few dimensions rounding errors have little to cancel against, and recomputing is cheap.
        tolerance: scan.tolerance * (width as f32 / 64.0).min(1.0),
        ..ScanArguments::default()
    };
    // A block compares a tile of queries with a share of a list. Selection costs more with k, and no less in few
    // dimensions.
    let row_work = (TILE * (width.max(NARROW) + nearest.k)) as f64;
    let most_rows = ((cuda.launch_work / row_work) as usize).max(1);
    // The lists are at most `longest`, and `at_once` shares of each are in one launch. `shared` says whether a query
    // can then be in more than one of its blocks.
    let launch = |tiles: usize, longest: usize, at_once: usize, shared: bool, arguments: ScanArguments| {
        let share_rows = longest.div_ceil(at_once).clamp(1, most_rows).next_multiple_of(STAGED);
        let locks = shared.then(|| cuda.filled::<u32>(queries, 1, 0)).transpose()?;
        let arguments =
            ScanArguments { locks: locks.as_ref().map(DeviceMatrix::output).unwrap_or_default(), ..arguments };
        let kernel = if width <= NARROW { SCAN_NARROW } else { SCAN_WIDE };
        for shares in host::runs(longest.div_ceil(share_rows), at_once) {
            for tiles in cuda.slices(tiles, (shares.len() * share_rows) as f64 * row_work) {
                let [first_tile, first_share, share_rows] =
                    [tiles.start, shares.start, share_rows].map(|value| value as u32);
                let launch =
                    Launch { blocks: [tiles.len(), shares.len()], threads: THREADS, shared_bytes: SHARED_BYTES };
                cuda.launch(&kernel, launch, ScanArguments { first_tile, first_share, share_rows, ..arguments })?;
            }
        }
        Ok(())
    };

    let Some(route) = &scan.route else {
        // Few queries cannot fill the GPU, so then the candidates are shared out too.
        let tiles = queries.div_ceil(TILE);
        let shares = (2 * cuda.multiprocessors / tiles.max(1)).min(scan.candidates.rows / LEAST_SHARE).max(1);
        return launch(tiles, scan.candidates.rows, shares, shares > 1, common);
    };
    for ranks in route.passes() {
        let visitors = Visitors::new(cuda, route, ranks.clone(), TILE)?;
        let routed = ScanArguments {
            centers: route.centers.input(),
            list_offsets: route.lists.offsets.input(),
            members: route.lists.members.input(),
            visitor_offsets: visitors.offsets.input(),
            visitors: visitors.queries.input(),
            tile_offsets: visitors.tile_offsets.input(),
            lists: route.lists.count() as u32,
            ..common
        };
        // Only the GPU knows how many tiles there are; the blocks beyond them return at once.
        launch(visitors.queries.rows / TILE + route.lists.count(), route.lists.longest, 1, ranks.len() > 1, routed)?;
    }
    Ok(())
}
