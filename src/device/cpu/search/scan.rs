//! The neighbour search as tiles of a matrix product.
//!
//! A task packs a block of one list's candidates into strips that stay in the second-level cache, and streams
//! the queries routed to that list past them, six at a time. Distances never leave the tile: only the few
//! under a query's limit take its lock.
//!
//! A query is quantized as its residual from the list's center. For a short list that takes as long as the products, so
//! where the origin is not much farther than the center, a query is quantized once for all such lists.

use std::sync::{
    Mutex,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use fearless_simd::{Level, dispatch, prelude::*, u64x8};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::tile::{self, Products, Scale};
use crate::device::{
    DeviceMatrix, DeviceMemory, Groups, LANES, Scan, TopK,
    cpu::{
        Cpu,
        simd::{prefetch, squared_distance},
    },
    search::{make_key, split_key},
};
use crate::error::Result;

const SCALE_WORDS: usize = size_of::<Scale>() / size_of::<i32>();
const BLOCK_BYTES: usize = 400 << 10;
/// This many queries repay the packing of a block.
const TASK_QUERIES: usize = 512 * tile::QUERIES;
/// In few dimensions an error comes near its bound, so an estimate is trusted as if the bound were at least this.
const LEAST_ERROR: f32 = 1e-3;
/// The origin serves in place of a center that is at most twice as far from it as from the query. Narrower rows than
/// this are quick to quantize.
const MOST_CENTER_NORM: f32 = 4.0;
const LEAST_SHARED_WIDTH: usize = 32;

/// One query's results, which tasks on any thread improve.
struct Slot<'a> {
    keys: Mutex<&'a mut [u64]>,
    /// The bits of the k-th d², readable without the lock.
    limit: AtomicU32,
}

struct ScanJob<'a> {
    scan: &'a Scan<'a, Cpu>,
    slots: Vec<Slot<'a>>,
    k: usize,
    error: f32,
}

/// Queries and the candidates that they meet. Both are taken as residuals from `center`, whose rounding errors are
/// then small beside the distances within a list.
#[derive(Clone, Copy)]
struct Comparison<'a> {
    queries: &'a [u32],
    candidates: &'a [u32],
    center: &'a [f32],
    /// This has all queries' scales and quantized residuals, if those have been made.
    quantized: Option<&'a DeviceMatrix<Cpu, i32>>,
}

/// Quantized candidates, in strips, with their scales. The padding's norm is infinite.
#[derive(Default)]
struct CandidateBlock {
    strips: Vec<CacheLine>,
    norms: Vec<f32>,
    units: Vec<f32>,
    /// This has room for a strip's or a tile's quantized rows, one after another.
    rows: Vec<i32>,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([i32; 16]);

/// A tile's candidates: their rows in the table, and their scales.
#[derive(Clone, Copy)]
struct CandidateColumns<'a> {
    rows: &'a [u32],
    norms: &'a [f32],
    units: &'a [f32],
}

pub fn scan(cpu: &Cpu, scan: &Scan<Cpu>, nearest: &mut TopK<Cpu>) -> Result<()> {
    let (k, width, queries) = (nearest.k, scan.queries.width, scan.batch.len());
    let slots = nearest.each(queries);
    let slots = slots.map(|keys| Slot { limit: AtomicU32::new((keys[k - 1] >> 32) as u32), keys: Mutex::new(keys) });
    let job = ScanJob { scan, slots: slots.collect(), k, error: tile::error(width) };

    let (level, origin) = (cpu.level, &vec![0.0; width][..]);
    let Some(route) = &scan.route else {
        let all: Vec<u32> = (0..queries.max(scan.candidates.rows) as u32).collect();
        let (queries, candidates) = (&all[..queries], &all[..scan.candidates.rows]);
        job.run(level, [Comparison { queries, candidates, center: origin, quantized: None }].into_iter());
        return Ok(());
    };
    for ranks in route.passes() {
        let is_shared = ranks.start > 0 && width >= LEAST_SHARED_WIDTH;
        let quantized = is_shared.then(|| job.quantize_queries(cpu, origin)).transpose()?;
        let norm = |list| dispatch!(level, simd => squared_distance(simd, route.centers.row(list), origin));
        let norms = Vec::from_iter((0..route.lists.count()).filter(|_| is_shared).map(norm));
        // Each list has two groups of visitors, of which the second is compared from the origin.
        let group = |&key: &u64| {
            let (list, square) = split_key(key);
            2 * list + u32::from(is_shared && norms[list as usize] <= MOST_CENTER_NORM * square)
        };
        let groups = |query| route.probes.of(query)[ranks.clone()].iter().map(group);
        let visitors = Groups::new(queries, 2 * route.lists.count(), groups);
        let comparison = |(group, queries): (usize, _)| Comparison {
            queries,
            candidates: route.lists.get(group / 2),
            center: if group % 2 == 1 { origin } else { route.centers.row(group / 2) },
            quantized: quantized.as_ref().filter(|_| group % 2 == 1),
        };
        job.run(level, visitors.iter().enumerate().map(comparison));
    }
    Ok(())
}

impl ScanJob<'_> {
    /// Makes the comparisons, in tasks of about equal work.
    fn run<'a>(&self, level: Level, comparisons: impl Iterator<Item = Comparison<'a>>) {
        let block = (BLOCK_BYTES / (2 * self.scan.queries.width)).max(1).next_multiple_of(tile::CANDIDATES);
        let tasks = comparisons
            .flat_map(|whole| whole.queries.chunks(TASK_QUERIES).map(move |queries| Comparison { queries, ..whole }));
        // Blocks are large enough to come from fresh pages, so they are passed on from task to task.
        let blocks = Mutex::new(Vec::new());
        let spare = || blocks.lock().expect("no scan panics");
        tasks.collect::<Vec<_>>().into_par_iter().with_max_len(1).for_each(|task| {
            task.candidates.par_chunks(block).for_each(|candidates| {
                let mut block = spare().pop().unwrap_or_default();
                dispatch!(level, simd => compare(simd, self, Comparison { candidates, ..task }, &mut block));
                spare().push(block);
            });
        });
    }

    fn quantize_queries(&self, cpu: &Cpu, origin: &[f32]) -> Result<DeviceMatrix<Cpu, i32>> {
        let words = SCALE_WORDS + origin.len() / 2;
        cpu.build(self.slots.len(), words, |first, rows| {
            for (query, row) in (first as u32..).zip(rows.chunks_exact_mut(words)) {
                let (head, pairs) = row.split_at_mut(SCALE_WORDS);
                let scale = dispatch!(cpu.level, simd => tile::quantize(simd, self.query(query), origin, pairs));
                head.copy_from_slice(bytemuck::cast_slice(&[scale]));
            }
        })
    }

    #[inline(always)]
    fn query(&self, query: u32) -> &[f32] {
        self.scan.queries.row(self.scan.batch.start + query as usize)
    }
}

#[simd]
fn compare<S: Simd>(simd: S, job: &ScanJob, comparison: Comparison, block: &mut CandidateBlock) {
    let (Comparison { queries, candidates, center, quantized }, lanes, pairs) =
        (comparison, S::i32s::LEN, comparison.center.len() / 2);
    pack(simd, job, comparison, block);
    let (strips, room): (&[i32], _) = (bytemuck::cast_slice(&block.strips), &mut block.rows[..tile::QUERIES * pairs]);
    // A tile's sums must fit the registers: 32 with AVX-512, else 16, or 32 that also hold unpacked halves.
    let strip_count = candidates.len().div_ceil(lanes);
    let tile_strips = strip_count.div_ceil(strip_count.div_ceil(if lanes == 16 { 4 } else { 2 }));

    let mut products: Products = [[0; _]; _];
    for (index, group) in queries.chunks(tile::QUERIES).enumerate() {
        let (mut scales, mut rows) = ([Scale::default(); tile::QUERIES], [&[][..]; tile::QUERIES]);
        for (at, room) in room.chunks_exact_mut(pairs).enumerate() {
            (scales[at], rows[at]) = match (group.get(at), quantized) {
                (Some(&query), None) => (tile::quantize(simd, job.query(query), center, room), &*room),
                (Some(&query), Some(table)) => {
                    let (head, pairs) = table.row(query as usize).split_at(SCALE_WORDS);
                    (bytemuck::cast_slice(head)[0], pairs)
                }
                (None, _) => (Scale::default(), &*room),
            };
        }
        let mut next = [&[][..]; tile::QUERIES];
        for (row, &query) in next.iter_mut().zip(queries.iter().skip((index + 1) * tile::QUERIES)) {
            prefetch(&job.slots[query as usize]);
            *row = quantized.map_or(bytemuck::cast_slice(job.query(query)), |table| table.row(query as usize));
        }
        for first in (0..strip_count).step_by(tile_strips) {
            let (count, tile) = (tile_strips.min(strip_count - first), &strips[first * lanes * pairs..]);
            match (count, std::mem::take(&mut next)) {
                (1, next) => tile::multiply::<S, 1>(simd, rows, tile, next, &mut products),
                (2, next) => tile::multiply::<S, 2>(simd, rows, tile, next, &mut products),
                (3, next) => tile::multiply::<S, 3>(simd, rows, tile, next, &mut products),
                (_, next) => tile::multiply::<S, 4>(simd, rows, tile, next, &mut products),
            }
            let padded = first * lanes..(first + count) * lanes;
            let columns = CandidateColumns {
                rows: &candidates[padded.start..],
                norms: &block.norms[padded.clone()],
                units: &block.units[padded],
            };
            for (query, products) in group.iter().copied().zip(scales).zip(&products) {
                let survivors = sift(simd, job, query, products, columns);
                if survivors != 0 {
                    admit(simd, job, query, survivors, products, columns);
                }
            }
        }
    }
}

#[inline(always)]
fn pack<S: Simd>(
    simd: S,
    job: &ScanJob,
    Comparison { candidates, center, .. }: Comparison,
    block: &mut CandidateBlock,
) {
    let (lanes, pairs) = (S::i32s::LEN, center.len() / 2);
    let padded = candidates.len().next_multiple_of(lanes);
    block.strips.resize(block.strips.len().max((padded * pairs).div_ceil(16)), CacheLine([0; 16]));
    block.rows.resize(lanes.max(tile::QUERIES) * pairs, 0);
    block.norms.clear();
    block.units.clear();
    let strips: &mut [i32] = bytemuck::cast_slice_mut(&mut block.strips);
    for (strip, members) in strips.chunks_mut(lanes * pairs).zip(candidates.chunks(lanes)) {
        for (&member, quantized) in members.iter().zip(block.rows.chunks_exact_mut(pairs)) {
            let scale = tile::quantize(simd, job.scan.candidates.row(member as usize), center, quantized);
            block.norms.push(scale.norm);
            block.units.push(scale.unit);
        }
        for (run, out) in strip.chunks_exact_mut(LANES / 2 * lanes).enumerate() {
            for lane in 0..lanes {
                for (pair, &value) in block.rows[lane * pairs + run * LANES / 2..][..LANES / 2].iter().enumerate() {
                    out[pair * lanes + lane] = value;
                }
            }
        }
    }
    block.norms.resize(padded, f32::INFINITY);
    block.units.resize(padded, 0.0);
}

/// Returns a bit for each candidate that may be within the query's limit.
#[inline(always)]
fn sift<S: Simd>(
    simd: S,
    job: &ScanJob,
    (query, scale): (u32, Scale),
    products: &[i32],
    columns: CandidateColumns,
) -> u64 {
    let (lanes, slot) = (S::f32s::LEN, &job.slots[query as usize]);
    // A query that has fewer than k has a NaN, which becomes a limit that only the padding exceeds.
    let limit = f32::from_bits(slot.limit.load(Relaxed)).min(f32::MAX);
    let (scales, mut survivors) = (columns.norms.chunks_exact(lanes).zip(columns.units.chunks_exact(lanes)), 0);
    for (strip, (products, (norms, units))) in products.chunks_exact(lanes).zip(scales).enumerate() {
        let norms = (S::f32s::from_slice(simd, norms) + scale.norm) * (1.0 - job.error);
        let products = S::i32s::from_slice(simd, products).to_float::<S::f32s>() * S::f32s::from_slice(simd, units);
        survivors |= products.mul_add(-2.0 * scale.unit, norms).simd_le(limit).to_bitmask() << (strip * lanes);
    }
    survivors
}

#[inline(always)]
fn admit<S: Simd>(
    simd: S,
    job: &ScanJob,
    (query, scale): (u32, Scale),
    mut survivors: u64,
    products: &[i32],
    columns: CandidateColumns,
) {
    let (scan, slot) = (job.scan, &job.slots[query as usize]);
    let itself = scan.first_query.map(|first| first + query as usize);
    let mut keys = slot.keys.lock().expect("no scan panics");
    while survivors != 0 {
        let at = survivors.trailing_zeros() as usize;
        survivors &= survivors - 1;
        let (row, norms) = (columns.rows[at] as usize, columns.norms[at] + scale.norm);
        if itself == Some(scan.first_candidate + row) {
            continue;
        }
        let mut square = norms - 2.0 * scale.unit * (products[at] as f32 * columns.units[at]);
        if job.error.max(LEAST_ERROR) * norms >= scan.tolerance * square.max(0.0) {
            square = squared_distance(simd, job.query(query), scan.candidates.row(row));
        }
        insert(simd, &mut keys, make_key(square, (scan.first_candidate + row) as u32));
    }
    slot.limit.store((keys[job.k - 1] >> 32) as u32, Relaxed);
}

/// Inserts into sorted keys without a branch: each becomes the median of itself, the one before it and `key`.
#[inline(always)]
pub fn insert<S: Simd>(simd: S, keys: &mut [u64], key: u64) {
    let mut before = u64x8::splat(simd, 0);
    for run in keys.as_chunks_mut::<LANES>().0 {
        let old = u64x8::load_array_ref(simd, run);
        old.min(key).max(before.slide::<7>(old)).store_array(run);
        before = old;
    }
}
