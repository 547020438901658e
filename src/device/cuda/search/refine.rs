//! Compares each query with its neighbours' neighbours.

use super::route::Visitors;
use crate::{
    device::{
        DeviceMatrix, Hops, LINKS, Route, Scan, TopK,
        cuda::{
            Cuda,
            arguments::{REFINE, RefineArguments},
            gpu::PLAIN_WORK,
            kernel::{Launch, THREADS},
        },
    },
    error::Result,
};

const _: () = assert!(LINKS == 48 && THREADS == 256, "the kernel has these numbers too");

pub fn refine(cuda: &Cuda, scan: &Scan<Cuda>, hops: &Hops<Cuda>, nearest: &mut TopK<Cuda>) -> Result<()> {
    let route: &Route<Cuda> = scan.route.as_ref().expect("a refinement follows a search of lists");
    // The queries of one list share many candidates, which then stay in the cache.
    let by_list = Visitors::new(cuda, route, scan.batch.len(), 0..1, 1)?;
    for queries in cuda.slices(scan.batch.len(), (LINKS * LINKS * scan.queries.width) as f64 * PLAIN_WORK) {
        let arguments = RefineArguments {
            queries: scan.queries.input_at(scan.batch.start),
            candidates: scan.candidates.input(),
            codes: hops.codes.map(DeviceMatrix::input).unwrap_or_default(),
            order: by_list.queries.input_at(queries.start),
            starts: hops.starts.input_at(hops.first_start),
            links: hops.links.input(),
            assignment: hops.assignment.input(),
            probes: route.probes.keys.input_at(route.probes.first),
            keys: nearest.keys.output_at(nearest.first),
            first_candidate: scan.first_candidate as u32,
            candidate_count: scan.candidates.rows as u32,
            width: scan.queries.width as u32,
            code_words: hops.codes.map_or(0, |codes| codes.width as u32),
            nprobe: route.nprobe as u32,
            probe_stride: route.probes.keys.width as u32,
            k: nearest.k as u32,
            key_stride: nearest.keys.width as u32,
        };
        cuda.launch(&REFINE, Launch::blocks(queries.len(), THREADS), arguments)?;
    }
    Ok(())
}
