//! Compares each query with its neighbours' neighbours.
//!
//! The time goes to fetching rows from memory. The queries of one list share many candidates, so a task takes as many
//! of them as stay in the second-level cache, and fetches each of their candidates once.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::scan::insert;
use crate::device::{
    Hops, LINKS, MISSING, Route, Scan, TopK,
    cpu::{
        Cpu,
        simd::{prefetch, squared_distance},
    },
    search::make_key,
};

/// A task's queries take this many bytes, and are no more than this many.
const TASK_BYTES: usize = 768 << 10;
const TASK_QUERIES: usize = 1024;
/// The rows of this many candidates are on their way from memory at once.
const AHEAD: usize = 3;

/// What a query gathers its candidates in. The first two are left all false for the next.
struct Gathering {
    /// This has a bit for each candidate, and a last one that stands for all other ids.
    seen: Vec<u64>,
    /// This has a flag for each list.
    searched: Vec<bool>,
    candidates: Vec<u32>,
}

/// A query's number in its batch, and its keys.
type Query<'a> = (usize, &'a mut [u64]);

pub fn refine(level: Level, scan: &Scan<Cpu>, hops: &Hops<Cpu>, nearest: &mut TopK<Cpu>) {
    let (route, k) = (scan.route.as_ref().expect("a refinement follows a search of lists"), nearest.k);
    let mut queries = Vec::from_par_iter(nearest.keys.values.par_chunks_mut(nearest.keys.width).enumerate());
    queries.par_sort_by_cached_key(|&(query, _)| [0, 1].map(|rank| route.probes.keys.row(query)[rank] as u32));
    let scratch = || Gathering {
        seen: vec![0; scan.candidates.rows / 64 + 1],
        searched: vec![false; route.lists.count()],
        candidates: vec![0; LINKS * LINKS],
    };
    let tasks = queries.par_chunks_mut((TASK_BYTES / (4 * scan.queries.width)).clamp(1, TASK_QUERIES));
    tasks.for_each_init(
        || (scratch(), Vec::new()),
        |(scratch, pairs), queries| {
            pairs.clear();
            for (place, &(query, _)) in (0..).zip(&*queries) {
                pairs.extend(gather(scan, route, hops, query, scratch).iter().map(|&row| u64::from(row) << 32 | place));
            }
            pairs.sort_unstable();
            dispatch!(level, simd => compare(simd, scan, queries, pairs, k));
        },
    );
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
) -> &'a [u32] {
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

    let probes = route.probes.keys.row(query)[..route.nprobe].iter().map(|&key| key as u32 as usize);
    probes.clone().for_each(|list| searched[list] = true);
    let (assignment, mut kept) = (&hops.assignment.values[scan.first_candidate..], 0);
    for at in 0..count {
        let row = candidates[at];
        seen[row as usize / 64] = 0;
        candidates[kept] = row;
        kept += usize::from(!searched.get(assignment[row as usize] as usize).unwrap_or(&true));
    }
    probes.for_each(|list| searched[list] = false);
    &candidates[..kept]
}

/// Each of the sorted `pairs` has a candidate's row above a query's place.
#[simd]
fn compare<S: Simd>(simd: S, scan: &Scan<Cpu>, queries: &mut [Query], pairs: &[u64], k: usize) {
    let by_candidate = pairs.chunk_by(|a, b| a >> 32 == b >> 32);
    let mut later = by_candidate.clone().skip(AHEAD);
    for pairs in by_candidate {
        if let Some(later) = later.next() {
            scan.candidates.row((later[0] >> 32) as usize).iter().step_by(16).for_each(prefetch);
        }
        let row = (pairs[0] >> 32) as usize;
        for &pair in pairs {
            let (query, keys) = &mut queries[pair as u32 as usize];
            let square = squared_distance(simd, scan.queries.row(scan.batch.start + *query), scan.candidates.row(row));
            let key = make_key(square, (scan.first_candidate + row) as u32);
            // A neighbour that an earlier round has found gets the same key again.
            if key < keys[k - 1] && !keys.contains(&key) {
                insert(simd, keys, key);
            }
        }
    }
}
