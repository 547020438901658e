//! Compares each query with its neighbours' neighbours.
//!
//! The time goes to fetching rows from memory. Their scalar codes rule most out, and the queries go in the order of
//! their lists, since those of one list share many candidates.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{
    scalar_codes::{product, scale, without_scale},
    scan::insert,
};
use crate::device::{
    DeviceMatrix, Hops, LINKS, MISSING, Route, Scan, TopK,
    cpu::{
        Cpu,
        simd::{prefetch, squared_distance},
    },
    memory::DeviceValue,
    search::{make_key, split_key},
};

const TASK_QUERIES: usize = 256;
/// So many bytes of candidates are on their way from memory at once.
const BYTES_AHEAD: usize = 3 << 10;

/// What a query gathers its candidates in. The first two are left all false for the next.
struct Gathering {
    /// This has a bit for each candidate, and a last one that stands for all other ids.
    seen: Vec<u64>,
    /// This has a flag for each list.
    searched: Vec<bool>,
    candidates: Vec<u32>,
}

pub fn refine(level: Level, scan: &Scan<Cpu>, hops: &Hops<Cpu>, nearest: &mut TopK<Cpu>) {
    let (route, k) = (scan.route.as_ref().expect("a refinement follows a search of lists"), nearest.k);
    let mut queries = Vec::from_par_iter(nearest.each(scan.batch.len()).enumerate());
    queries.par_sort_by_cached_key(|&(query, _)| [0, 1].map(|rank| route.probes.of(query)[rank] as u32));
    let scratch = || Gathering {
        seen: vec![0; scan.candidates.rows / 64 + 1],
        searched: vec![false; route.lists.count()],
        candidates: vec![0; LINKS * LINKS],
    };
    queries.par_chunks_mut(TASK_QUERIES).for_each_init(scratch, |scratch, queries| {
        for &mut (query, ref mut keys) in queries {
            let mut candidates = gather(scan, route, hops, query, scratch);
            if let Some(codes) = hops.codes {
                let own = hops.links.row(hops.starts.row(hops.first_start + query)[0] as usize)[0];
                let limit = split_key(keys[k - 1]).1.sqrt();
                let count = dispatch!(level, simd => screen(simd, codes, own, limit, candidates));
                candidates = &mut candidates[..count];
            }
            dispatch!(level, simd => compare(simd, scan, query, candidates, keys, k));
        }
    });
}

/// Returns the distinct rows of `scan.candidates` that are two hops from a query, and in no list that it has searched.
///
/// No branch here could be predicted, so each row is written in any case and then kept or not.
fn gather<'a>(
    scan: &Scan<Cpu>,
    route: &Route<Cpu>,
    hops: &Hops<Cpu>,
    query: usize,
    scratch: &'a mut Gathering,
) -> &'a mut [u32] {
    let (Gathering { seen, searched, candidates }, other) = (scratch, scan.candidates.rows);
    let starts = hops.starts.row(hops.first_start + query).iter().filter(|&&start| start != MISSING);
    let links = starts.map(|&start| hops.links.row(start as usize));
    links.clone().flat_map(|links| links.iter().step_by(16)).for_each(prefetch);
    let mut count = 0;
    seen[other / 64] |= 1 << (other % 64);
    for &id in links.flatten() {
        let row = (id as usize).wrapping_sub(scan.first_candidate).min(other);
        candidates[count] = row as u32;
        count += usize::from(seen[row / 64] >> (row % 64) & 1 == 0);
        seen[row / 64] |= 1 << (row % 64);
    }

    let probes = route.probes.of(query)[..route.nprobe].iter().map(|&key| key as u32 as usize);
    probes.clone().for_each(|list| searched[list] = true);
    let (assignment, mut kept) = (&hops.assignment.values[scan.first_candidate..], 0);
    for at in 0..count {
        let row = candidates[at];
        seen[row as usize / 64] = 0;
        candidates[kept] = row;
        kept += usize::from(!searched.get(assignment[row as usize] as usize).unwrap_or(&true));
    }
    probes.for_each(|list| searched[list] = false);
    &mut candidates[..kept]
}

/// Asks for the rows that come some way after the one `at` this place, or for all up to there if it is the first.
#[inline(always)]
fn fetch_ahead<T: DeviceValue>(table: &DeviceMatrix<Cpu, T>, rows: &[u32], at: usize) {
    let last = at + BYTES_AHEAD.div_ceil(table.width * size_of::<T>());
    for &row in rows.iter().take(last + 1).skip(if at == 0 { 0 } else { last }) {
        let row = table.row(row as usize);
        row.iter().step_by(64 / size_of::<T>()).for_each(prefetch);
    }
}

/// Moves the candidates that may be within the `limit` of the row `own` to the front, and returns their number.
#[simd]
fn screen<S: Simd>(simd: S, codes: &DeviceMatrix<Cpu, u32>, own: u32, limit: f32, candidates: &mut [u32]) -> usize {
    let (own_scale, own_codes, mut kept) = (scale(codes.row(own as usize)), without_scale(codes.row(own as usize)), 0);
    for at in 0..candidates.len() {
        fetch_ahead(codes, candidates, at);
        let row = codes.row(candidates[at] as usize);
        candidates[kept] = candidates[at];
        kept += usize::from(!own_scale.is_beyond(scale(row), product(simd, &own_codes, row), limit));
    }
    kept
}

#[simd]
fn compare<S: Simd>(simd: S, scan: &Scan<Cpu>, query: usize, candidates: &[u32], keys: &mut [u64], k: usize) {
    let own = scan.queries.row(scan.batch.start + query);
    for (at, &row) in candidates.iter().enumerate() {
        fetch_ahead(scan.candidates, candidates, at);
        let square = squared_distance(simd, own, scan.candidates.row(row as usize));
        let key = make_key(square, scan.first_candidate as u32 + row);
        // A neighbour that an earlier round has found gets the same key again.
        if key < keys[k - 1] && !keys.contains(&key) {
            insert(simd, keys, key);
        }
    }
}
