//! The neighbour search as tiles of a matrix product.
//!
//! A task packs a block of one list's candidates into strips that stay in the second-level cache, and streams
//! the queries routed to that list past them, six at a time. Distances never leave the tile: only the few
//! under a query's limit take its lock.

use std::sync::{
    Mutex,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use fearless_simd::{Level, dispatch, prelude::*, u64x8};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{
    Cpu,
    simd::{prefetch, squared_distance},
};
use crate::device::{Groups, LANES, Nearest, Scan};

const TILE_QUERIES: usize = 6;
/// The most candidates in a tile: four vectors of sixteen.
const TILE_CANDIDATES: usize = 64;
const BLOCK_BYTES: usize = 400 << 10;
/// Enough queries to repay packing a block.
const TASK_QUERIES: usize = 256 * TILE_QUERIES;

/// One query's results, which tasks on any thread improve.
struct Slot<'a> {
    keys: Mutex<&'a mut [u64]>,
    /// The bits of the k-th d², readable without the lock.
    limit: AtomicU32,
    /// |q|²
    norm: f32,
}

struct Job<'a> {
    scan: &'a Scan<'a, Cpu>,
    slots: Vec<Slot<'a>>,
    k: usize,
    /// The estimate of d² is within `error` × (|q|² + |x|²).
    error: f32,
    origin: Vec<f32>,
}

/// Candidates in strips of one vector's width: all of a strip's first coordinates, then its second, and so on.
#[derive(Default)]
struct Block {
    strips: Vec<CacheLine>,
    /// |x|², and infinity for the padding.
    norms: Vec<f32>,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; 16]);

pub fn scan(level: Level, scan: &Scan<Cpu>, nearest: &mut Nearest<Cpu>) {
    let (k, width, queries) = (nearest.k, scan.queries.width, scan.batch.len());
    let origin = vec![0.0; width];
    let slots =
        nearest.keys.values.par_chunks_mut(nearest.keys.width).zip(scan.batch.clone()).map(|(keys, row)| Slot {
            limit: AtomicU32::new((keys[k - 1] >> 32) as u32),
            keys: Mutex::new(keys),
            norm: dispatch!(level, simd => squared_distance(simd, scan.queries.row(row), &origin)),
        });
    let job = Job { scan, slots: slots.collect(), k, error: (width + 4) as f32 * f32::EPSILON, origin };

    let Some(route) = &scan.route else {
        let all: Vec<u32> = (0..queries.max(scan.candidates.rows) as u32).collect();
        return job.run(level, [(&all[..queries], &all[..scan.candidates.rows])].into_iter());
    };
    for ranks in route.passes() {
        let probes = |query| route.probes.keys.row(query)[ranks.clone()].iter().map(|&key| key as u32);
        let visitors = Groups::new(queries, route.lists.count(), probes);
        job.run(level, visitors.iter().enumerate().map(|(list, visitors)| (visitors, route.lists.get(list))));
    }
}

impl Job<'_> {
    /// Scans each pair of queries and candidates, in tasks of about equal work.
    fn run<'a>(&self, level: Level, meetings: impl Iterator<Item = (&'a [u32], &'a [u32])>) {
        let block = (BLOCK_BYTES / (4 * self.origin.len())).next_multiple_of(TILE_CANDIDATES).max(TILE_CANDIDATES);
        let tasks: Vec<_> =
            meetings.flat_map(|(queries, list)| queries.chunks(TASK_QUERIES).map(move |run| (run, list))).collect();
        tasks.into_par_iter().with_max_len(1).for_each(|(queries, list)| {
            list.par_chunks(block).for_each_init(Block::default, |block, candidates| {
                dispatch!(level, simd => meet(simd, self, queries, candidates, block));
            });
        });
    }

    #[inline(always)]
    fn query(&self, query: u32) -> &[f32] {
        self.scan.queries.row(self.scan.batch.start + query as usize)
    }
}

#[simd]
fn meet<S: Simd>(simd: S, job: &Job, queries: &[u32], candidates: &[u32], block: &mut Block) {
    let (lanes, width) = (S::f32s::LEN, job.origin.len());
    pack(simd, job, candidates, block);
    let strips: &[f32] = bytemuck::cast_slice(&block.strips);
    // A tile's sums must fit the registers: 32 with AVX-512 and NEON, else 16.
    let most_strips = if lanes == 16 || cfg!(target_arch = "aarch64") { 4 } else { 2 };
    let strip_count = candidates.len().div_ceil(lanes);
    let tile_strips = strip_count.div_ceil(strip_count.div_ceil(most_strips));

    let mut products = [[0.0; TILE_CANDIDATES]; TILE_QUERIES];
    for (index, group) in queries.chunks(TILE_QUERIES).enumerate() {
        for &next in queries.iter().skip((index + 1) * TILE_QUERIES).take(TILE_QUERIES) {
            prefetch(&job.slots[next as usize]);
            job.query(next).iter().step_by(16).take(8).for_each(prefetch);
        }
        let rows = std::array::from_fn(|row| job.query(group[row.min(group.len() - 1)]));
        for first in (0..strip_count).step_by(tile_strips) {
            let count = tile_strips.min(strip_count - first);
            let tile = &strips[first * lanes * width..];
            match count {
                1 => multiply::<S, 1>(simd, rows, tile, &mut products),
                2 => multiply::<S, 2>(simd, rows, tile, &mut products),
                3 => multiply::<S, 3>(simd, rows, tile, &mut products),
                _ => multiply::<S, 4>(simd, rows, tile, &mut products),
            }
            let (norms, candidates) = (&block.norms[first * lanes..][..count * lanes], &candidates[first * lanes..]);
            for (&query, products) in group.iter().zip(&products) {
                let survivors = sift(simd, job, query, products, norms) & (u64::MAX >> (64 - candidates.len().min(64)));
                if survivors != 0 {
                    admit(simd, job, query, survivors, products, norms, candidates);
                }
            }
        }
    }
}

#[inline(always)]
fn pack<S: Simd>(simd: S, job: &Job, candidates: &[u32], block: &mut Block) {
    let (lanes, width) = (S::f32s::LEN, job.origin.len());
    let padded = candidates.len().next_multiple_of(lanes);
    block.strips.resize((padded * width).div_ceil(16), CacheLine([0.0; 16]));
    block.norms.clear();
    let strips: &mut [f32] = bytemuck::cast_slice_mut(&mut block.strips);
    for (strip, members) in strips.chunks_mut(lanes * width).zip(candidates.chunks(lanes)) {
        let mut rows = [job.origin.as_slice(); 16];
        for (row, &member) in rows.iter_mut().zip(members) {
            *row = job.scan.candidates.row(member as usize);
            block.norms.push(squared_distance(simd, row, &job.origin));
        }
        for (run, out) in strip.chunks_exact_mut(LANES * lanes).enumerate() {
            for (lane, row) in rows[..lanes].iter().enumerate() {
                for (axis, &value) in row[run * LANES..][..LANES].iter().enumerate() {
                    out[axis * lanes + lane] = value;
                }
            }
        }
    }
    block.norms.resize(padded, f32::INFINITY);
}

/// The dot products of six queries with the first `STRIPS` strips of `tile`.
#[simd]
#[inline(never)]
fn multiply<S: Simd, const STRIPS: usize>(
    simd: S,
    queries: [&[f32]; TILE_QUERIES],
    tile: &[f32],
    products: &mut [[f32; TILE_CANDIDATES]; TILE_QUERIES],
) {
    let (lanes, width) = (S::f32s::LEN, queries[0].len());
    assert!(tile.len() >= STRIPS * lanes * width && queries.iter().all(|query| query.len() == width));
    let mut sums = [[S::f32s::splat(simd, 0.0); STRIPS]; TILE_QUERIES];
    for axis in 0..width {
        let mut columns = [S::f32s::splat(simd, 0.0); STRIPS];
        for (strip, column) in columns.iter_mut().enumerate() {
            let at = (strip * width + axis) * lanes;
            // SAFETY: within STRIPS × width × lanes, asserted above.
            *column = S::f32s::from_slice(simd, unsafe { tile.get_unchecked(at..at + lanes) });
        }
        for (sums, query) in sums.iter_mut().zip(queries) {
            // SAFETY: every query has `width` values, asserted above.
            let value = S::f32s::splat(simd, unsafe { *query.get_unchecked(axis) });
            for (sum, column) in sums.iter_mut().zip(columns) {
                *sum = value.mul_add(column, *sum);
            }
        }
    }
    for (sums, products) in sums.iter().zip(products) {
        for (sum, out) in sums.iter().zip(products.chunks_exact_mut(lanes)) {
            sum.store_slice(out);
        }
    }
}

/// A bit for each candidate that may be within the query's limit.
#[inline(always)]
fn sift<S: Simd>(simd: S, job: &Job, query: u32, products: &[f32], norms: &[f32]) -> u64 {
    let (lanes, slot) = (S::f32s::LEN, &job.slots[query as usize]);
    let limit = f32::from_bits(slot.limit.load(Relaxed));
    let mut survivors = 0;
    for (strip, (products, norms)) in products.chunks_exact(lanes).zip(norms.chunks_exact(lanes)).enumerate() {
        let norms = (S::f32s::from_slice(simd, norms) + slot.norm) * (1.0 - job.error);
        let least = S::f32s::from_slice(simd, products).mul_add(-2.0, norms);
        // Nothing is greater than the NaN limit of a query that has fewer than k.
        survivors |= (!least.simd_gt(limit)).to_bitmask() << (strip * lanes);
    }
    survivors
}

#[inline(always)]
fn admit<S: Simd>(
    simd: S,
    job: &Job,
    query: u32,
    mut survivors: u64,
    products: &[f32],
    norms: &[f32],
    candidates: &[u32],
) {
    let (scan, slot) = (job.scan, &job.slots[query as usize]);
    let itself = scan.first_query.map(|first| first + query as usize);
    let mut keys = slot.keys.lock().expect("no scan panics");
    while survivors != 0 {
        let at = survivors.trailing_zeros() as usize;
        survivors &= survivors - 1;
        let (row, norms) = (candidates[at] as usize, norms[at] + slot.norm);
        if itself == Some(scan.first_candidate + row) {
            continue;
        }
        let mut square = norms - 2.0 * products[at];
        if job.error * norms >= scan.tolerance * square.max(0.0) {
            square = squared_distance(simd, job.query(query), scan.candidates.row(row));
        }
        insert(simd, &mut keys, u64::from(square.to_bits()) << 32 | (scan.first_candidate + row) as u64);
    }
    slot.limit.store((keys[job.k - 1] >> 32) as u32, Relaxed);
}

/// Inserts into sorted keys without a branch: each becomes the median of itself, the one before it and `key`.
#[inline(always)]
fn insert<S: Simd>(simd: S, keys: &mut [u64], key: u64) {
    let mut before = u64x8::splat(simd, 0);
    for run in keys.as_chunks_mut::<LANES>().0 {
        let old = u64x8::load_array_ref(simd, run);
        old.min(key).max(before.slide::<7>(old)).store_array(run);
        before = old;
    }
}
