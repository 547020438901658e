//! The neighbour search on tensor cores.

use std::ops::Range;

use super::route::Visitors;
use crate::{
    device::{
        DeviceMatrix, MISSING, Scan, TopK,
        cuda::{
            Cuda,
            arguments::{NARROW_CANDIDATES, SCAN, ScanArguments},
            kernel::{Launch, THREADS},
        },
        host,
        memory::DeviceMemory,
    },
    error::Result,
};

/// A block compares so many queries with so many candidates at a time.
const TILE: usize = 128;
/// Narrowed rows are padded to a multiple of this.
const STEP: usize = 32;
/// The fewest candidates that are worth a task of their own.
const LEAST_SHARE: usize = 1024;
/// This bounds the memory for narrowed candidates. Larger inputs take several launches.
const MOST_NARROW_BYTES: usize = 1 << 30;

/// Where each list's candidates and tiles of queries begin, with their totals last.
struct ListOffsets {
    places: Vec<u32>,
    tiles: Vec<u32>,
}

/// The rows in half precision. Where memory is short, fewer blocks run, and fewer candidates are narrowed at a time.
struct NarrowRows {
    /// This has a row for each block, with all of a tile's queries.
    queries: DeviceMatrix<Cuda, u16>,
    /// This has a tile's rows more than `biases`, since a last tile is read whole.
    candidates: DeviceMatrix<Cuda, u16>,
    biases: DeviceMatrix<Cuda>,
}

pub fn scan(cuda: &Cuda, scan: &Scan<Cuda>, nearest: &mut TopK<Cuda>) -> Result<()> {
    let (queries, width) = (scan.batch.len(), scan.queries.width);
    let locks = cuda.filled::<u32>(queries, 1, 0)?;
    let passes = scan.route.iter().flat_map(|route| {
        route.passes().map(|ranks| Ok((ranks.len(), Visitors::new(cuda, route, queries, ranks, TILE)?)))
    });
    let passes: Vec<_> = passes.collect::<Result<_>>()?;
    let narrow = NarrowRows::new(cuda, scan.candidates.rows, width)?;
    let common = ScanArguments {
        queries: scan.queries.input_at(scan.batch.start),
        candidates: scan.candidates.input(),
        narrow_queries: narrow.queries.output(),
        narrow_candidates: narrow.candidates.output(),
        biases: narrow.biases.output(),
        keys: nearest.keys.output_at(nearest.first),
        query_count: queries as u32,
        narrow_rows: narrow.candidates.rows as u32,
        width: width as u32,
        k: nearest.k as u32,
        key_stride: nearest.keys.width as u32,
        first_candidate: scan.first_candidate as u32,
        first_query: scan.first_query.map_or(MISSING, |first| first as u32),
        // In few dimensions rounding errors have little to cancel against, and recomputing is cheap.
        tolerance: scan.tolerance * (width as f32 / 64.0).min(1.0),
        ..ScanArguments::default()
    };

    let Some(route) = &scan.route else {
        let [places, tiles] = [scan.candidates.rows, queries.div_ceil(TILE)].map(|end| vec![0, end as u32]);
        return run(cuda, &narrow, &ListOffsets { places, tiles }, &locks, common);
    };
    for (ranks, visitors) in &passes {
        let routed = ScanArguments {
            centers: route.centers.input(),
            list_offsets: route.lists.offsets.input(),
            members: route.lists.members.input(),
            visitor_offsets: visitors.offsets.input(),
            visitors: visitors.queries.input(),
            tile_offsets: visitors.tile_offsets.input(),
            locks: if *ranks > 1 { locks.output() } else { common.locks },
            lists: route.lists.count() as u32,
            ..common
        };
        let (places, tiles) = (cuda.download(&route.lists.offsets)?, cuda.download(&visitors.tile_offsets)?);
        run(cuda, &narrow, &ListOffsets { places, tiles }, &locks, routed)?;
    }
    Ok(())
}

/// Narrows as many candidates as fit, compares them with their queries, and goes on to the next.
fn run(
    cuda: &Cuda,
    narrow: &NarrowRows,
    offsets: &ListOffsets,
    locks: &DeviceMatrix<Cuda, u32>,
    arguments: ScanArguments,
) -> Result<()> {
    let (blocks, mut next_task) = (narrow.queries.rows, cuda.matrix::<u32>(1, 1)?);
    // Selection costs more with k, and no less in few dimensions.
    let row_work = (TILE * (arguments.width.max(128) + arguments.k) as usize) as f64;
    for places in host::runs(offsets.places[offsets.places.len() - 1] as usize, narrow.biases.rows) {
        let (tiles, longest) = offsets.within(&places);
        if tiles.is_empty() {
            continue;
        }
        let arguments = ScanArguments { first_place: places.start as u32, end_place: places.end as u32, ..arguments };
        cuda.launch(&NARROW_CANDIDATES, Launch::threads(4 * places.len()), arguments)?;

        // Few queries cannot fill the GPU, so then a list's candidates are shared out too.
        let at_once = (blocks / tiles.len()).min(longest / LEAST_SHARE).max(1);
        let most_rows = ((cuda.launch_work / row_work) as usize).max(1);
        let share_rows = longest.div_ceil(at_once).min(most_rows).next_multiple_of(TILE);
        for shares in host::runs(longest.div_ceil(share_rows), at_once) {
            for slice in cuda.slices(tiles.len(), (shares.len() * share_rows) as f64 * row_work) {
                next_task.values.fill(0)?;
                let arguments = ScanArguments {
                    next_task: next_task.output(),
                    locks: if shares.len() > 1 { locks.output() } else { arguments.locks },
                    first_tile: (tiles.start + slice.start) as u32,
                    tiles: slice.len() as u32,
                    first_share: shares.start as u32,
                    shares: shares.len() as u32,
                    share_rows: share_rows as u32,
                    ..arguments
                };
                cuda.launch(&SCAN, Launch::blocks(blocks.min(slice.len() * shares.len()), THREADS), arguments)?;
            }
        }
    }
    Ok(())
}

impl ListOffsets {
    /// Returns the tiles of the lists that have some of these `places`, and the most that any has.
    fn within(&self, places: &Range<usize>) -> (Range<usize>, usize) {
        let first = self.places.partition_point(|&start| start as usize <= places.start) - 1;
        let end = self.places.partition_point(|&start| (start as usize) < places.end);
        let lengths = self.places[first..=end].array_windows().map(|[start, end]| (end - start) as usize);
        (self.tiles[first] as usize..self.tiles[end] as usize, lengths.max().unwrap_or(0).min(places.len()))
    }
}

impl NarrowRows {
    fn new(cuda: &Cuda, candidates: usize, width: usize) -> Result<Self> {
        let width = width.next_multiple_of(STEP);
        let row_bytes = width * size_of::<u16>();
        let blocks = (cuda.allocator.room() / 3 / (TILE * row_bytes)).clamp(1, 2 * cuda.multiprocessors);
        let queries = cuda.matrix(blocks, TILE * width)?;
        let fitting = (cuda.allocator.room() / 2).min(MOST_NARROW_BYTES) / (row_bytes + size_of::<f32>());
        let rows = fitting.saturating_sub(TILE).min(candidates).max(1);
        Ok(Self { queries, candidates: cuda.matrix(rows + TILE, width)?, biases: cuda.matrix(rows, 1)? })
    }
}
