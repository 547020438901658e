//! The passes over the rows that fill in a graph: searches of lists, and then any rounds of refinement.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use arrow_buffer::ScalarBuffer;
use bytemuck::{Pod, Zeroable};

use super::{
    Corpus,
    builder::GraphBuilder,
    inverted_lists::Routing,
    links::{Refiner, links},
    nprobe::Refinement,
    recall::Recall,
};
use crate::{
    device::{Device, DeviceMatrix, LINK_BYTES, LINKS, TopK},
    error::Result,
    matrix::Matrix,
    stage::Monitor,
};

/// A search that will take longer than this says so.
const LONG: Duration = Duration::from_secs(10);

/// One pass over the rows, and how far it has come.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct GraphPass {
    /// Each row had searched so many lists before this pass, and has searched `nprobe` after it.
    searched: usize,
    pub nprobe: usize,
    /// This is the number of a round of refinement, or 0 for a search.
    pub round: usize,
    /// How many of its rows are done.
    done: usize,
    pub recall: f64,
}

pub struct Passes<'a, D: Device> {
    corpus: &'a Corpus<D>,
    routing: &'a Routing,
    monitor: &'a dyn Monitor,
    /// The rows that are asked for. Refining them takes the neighbours of all rows.
    wanted: Range<usize>,
    assignment: DeviceMatrix<D, u32>,
    links_fit: bool,
}

impl<'a, D: Device> Passes<'a, D> {
    pub fn new(
        corpus: &'a mut Corpus<D>,
        routing: &'a Routing,
        assignment: &[u32],
        wanted: Range<usize>,
        monitor: &'a dyn Monitor,
    ) -> Result<Self> {
        let assignment = if routing.refinement.is_some() { assignment } else { &[] };
        let links_fit = corpus.reserve(assignment.len() * LINK_BYTES);
        Ok(Self { assignment: corpus.device.upload(assignment, 1)?, corpus, routing, monitor, wanted, links_fit })
    }

    /// Returns the rows that the graph has while it is built.
    pub fn held(&self) -> Range<usize> {
        if self.routing.refinement.is_some() { 0..self.corpus.source().rows() } else { self.wanted.clone() }
    }

    /// Runs all passes, or those that the last checkpoint leaves, and returns the last. `kept` may have all rows'
    /// probes.
    pub fn run(&self, graph: &mut GraphBuilder, mut kept: Option<TopK<D>>) -> Result<GraphPass> {
        let mut pass =
            GraphPass { nprobe: self.routing.nprobe.unwrap_or(0), recall: self.routing.recall, ..GraphPass::zeroed() };
        let refiner_of = |links| Refiner::new(&self.corpus.device, links, self.links_fit, &self.assignment);
        let mut refiner = None;
        if let Some([saved, links, tables @ ..]) = self.monitor.restore().as_deref() {
            pass = bytemuck::pod_read_unaligned(saved);
            let links = Matrix::new(ScalarBuffer::from(links.clone()), LINKS);
            refiner = (pass.round > 0).then(|| refiner_of(links)).transpose()?;
            graph.restore(tables);
        }
        loop {
            self.run_one(pass, refiner.take().as_ref(), graph, &mut kept)?;
            let Some(plan) = self.routing.refinement.as_ref().filter(|plan| pass.round < plan.rounds) else {
                return Ok(pass);
            };
            let next = refiner_of(links(&graph.neighbors))?;
            let recall = self.try_round(plan, &next, graph, pass.nprobe)?;
            pass = GraphPass { searched: pass.nprobe, done: 0, recall: recall.mean, ..pass };
            match (pass.round == 0).then(|| plan.more_probes(pass.nprobe, recall, self.monitor)).flatten() {
                Some(nprobe) => pass.nprobe = nprobe,
                None => (pass.round, refiner) = (pass.round + 1, Some(next)),
            }
        }
    }

    fn run_one(
        &self,
        mut pass: GraphPass,
        refiner: Option<&Refiner<D>>,
        graph: &mut GraphBuilder,
        kept: &mut Option<TopK<D>>,
    ) -> Result<()> {
        let Self { corpus, monitor, .. } = *self;
        let rounds = self.routing.refinement.as_ref().map_or(0, |plan| plan.rounds);
        let rows = if pass.round == rounds { self.wanted.clone() } else { self.held() };
        let (width, resumed) = (pass.nprobe.max(graph.centers.width), rows.start + pass.done);
        let candidates = self.routing.length * pass.nprobe.max(1) as f64;
        let batch_rows = corpus.batch_rows_beside(refiner.map_or(0, Refiner::query_bytes), width, candidates);
        let is_one_batch = rows.end - resumed == corpus.source().rows() && batch_rows >= rows.len();
        let started = Instant::now();
        for first in (resumed..rows.end).step_by(batch_rows) {
            let batch = first..rows.end.min(first + batch_rows);
            let usable = kept.take().filter(|kept| is_one_batch && kept.k >= width);
            let probes = self.run_batch(pass, refiner, graph, batch.clone(), usable)?;
            *kept = is_one_batch.then_some(probes);
            pass.done += batch.len();

            if first == resumed && pass.searched == 0 {
                self.announce(started.elapsed().mul_f64((rows.end - batch.end) as f64 / batch.len() as f64));
            }
            // A search of further lists was not foreseen, so the progress stands still during it.
            let shown = if pass.round == 0 && pass.searched > 0 { rows.len() } else { pass.done };
            let total = self.held().len();
            monitor.advance(pass.round * total + shown * total / rows.len(), (1 + rounds) * total)?;
            if (pass.done < rows.len() || pass.round < rounds) && monitor.checkpoint_due() {
                let links = refiner.map_or(&[][..], |refiner| bytemuck::cast_slice(refiner.links.values()));
                monitor.save(&Vec::from_iter([bytemuck::bytes_of(&pass), links].into_iter().chain(graph.parts())))?;
            }
        }
        Ok(())
    }

    /// Returns the batch's probes, which it finds unless they were `kept`.
    fn run_batch(
        &self,
        GraphPass { searched, nprobe, .. }: GraphPass,
        refiner: Option<&Refiner<D>>,
        graph: &mut GraphBuilder,
        batch: Range<usize>,
        kept: Option<TopK<D>>,
    ) -> Result<TopK<D>> {
        let (corpus, device, queries) = (self.corpus, &self.corpus.device, self.corpus.queries(batch.clone())?);
        let probes = kept.map_or_else(|| corpus.probe(&queries, nprobe.max(graph.centers.width)), Ok)?;
        let (row, places) =
            (|query| batch.start + query, batch.start - self.held().start..batch.end - self.held().start);
        if searched == 0 {
            let route = (nprobe > 0).then_some((&probes, nprobe));
            corpus.search_into(&queries, row, route, graph.neighbors.rows(places.clone()))?;
            graph.rows = places.end;
            probes.read_into(device, graph.centers.width, graph.centers.rows(places))?;
            return Ok(probes);
        }
        let mut nearest = graph.neighbors.resume(device, batch.len(), row)?;
        match refiner {
            Some(refiner) => refiner.refine(corpus, &queries, row, (&probes, nprobe), &mut nearest)?,
            None => {
                let further = Some((&probes, searched..nprobe));
                corpus.for_each_block(&queries, further, |scan| device.scan(scan, &mut nearest))?;
            }
        }
        nearest.read_into(device, nearest.k, graph.neighbors.rows(places)).map(|()| probes)
    }

    /// Refines the sampled rows alone, and returns their recall. The graph stays as it is.
    fn try_round(
        &self,
        plan: &Refinement,
        refiner: &Refiner<D>,
        graph: &GraphBuilder,
        nprobe: usize,
    ) -> Result<Recall> {
        let (corpus, device, mut found) = (self.corpus, &self.corpus.device, Vec::new());
        let further_bytes = refiner.query_bytes() + 4 * corpus.source().width();
        for rows in plan.curve.sample.chunks(corpus.batch_rows_beside(further_bytes, nprobe, 0.0).div_ceil(2)) {
            let (queries, row) = (corpus.gather(rows)?, |query: usize| rows[query] as usize);
            let mut nearest = graph.neighbors.resume(device, rows.len(), row)?;
            refiner.refine(corpus, &queries, row, (&corpus.probe(&queries, nprobe)?, nprobe), &mut nearest)?;
            found.extend(nearest.read(device, nearest.k)?.0);
        }
        Ok(plan.curve.recall_refined(nprobe, &found))
    }

    fn announce(&self, left: Duration) {
        if left > LONG {
            let (lists, left) =
                (self.corpus.centers.rows, humantime::format_duration(Duration::from_secs(left.as_secs())));
            let then = if self.routing.refinement.is_some() { ", before the result is refined" } else { "" };
            let probes = self.routing.nprobe.unwrap_or(lists);
            self.monitor.note(&format!("searching {probes} of {lists} lists: about {left} more{then}"));
        }
    }
}
