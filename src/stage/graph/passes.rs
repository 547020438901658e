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
    draft::DraftGraph,
    inverted_lists::Routing,
    nprobe::Refinement,
    recall::Recall,
    refiner::{Links, Refiner},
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
    /// So many rounds are planned.
    rounds: usize,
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
    codes: Option<DeviceMatrix<D, u32>>,
    /// Whether the device has room for all rows' keys, and whether it has for their links.
    keys_fit: bool,
    links_fit: bool,
}

impl<'a, D: Device> Passes<'a, D> {
    pub fn new(
        corpus: &'a mut Corpus<D>,
        routing: &'a Routing,
        assignment: &[u32],
        wanted: Range<usize>,
        keys_fit: bool,
        monitor: &'a dyn Monitor,
    ) -> Result<Self> {
        let assignment = if routing.refinement.is_some() { assignment } else { &[] };
        let links_fit = keys_fit || corpus.reserve(assignment.len() * LINK_BYTES);
        let codes = if routing.refinement.is_some() { corpus.scalar_codes()? } else { None };
        Ok(Self {
            codes,
            assignment: corpus.device.upload(assignment, 1)?,
            corpus,
            routing,
            monitor,
            wanted,
            keys_fit,
            links_fit,
        })
    }

    /// Returns the rows that the graph has while it is built.
    pub fn held(&self) -> Range<usize> {
        if self.routing.refinement.is_some() { 0..self.corpus.source().rows() } else { self.wanted.clone() }
    }

    /// Runs all passes, or those that the last checkpoint leaves, and returns the last. `kept` may have all rows'
    /// probes.
    pub fn run(&self, graph: &mut GraphBuilder, mut kept: Option<TopK<D>>) -> Result<GraphPass> {
        let device = &self.corpus.device;
        let Routing { nprobe, recall, ref refinement, .. } = *self.routing;
        let rounds = refinement.as_ref().map_or(0, |plan| plan.rounds);
        let mut pass = GraphPass { nprobe: nprobe.unwrap_or(0), rounds, recall, ..GraphPass::zeroed() };
        let refiner_of = |links| Refiner { links, assignment: &self.assignment, codes: self.codes.as_ref() };
        let mut refiner = None;
        if let Some([saved, links, tables @ ..]) = self.monitor.restore().as_deref() {
            pass = bytemuck::pod_read_unaligned(saved);
            let links = Matrix::new(ScalarBuffer::from(links.clone()), LINKS);
            refiner = (pass.round > 0).then(|| Links::new(device, links, self.links_fit)).transpose()?.map(refiner_of);
            graph.restore(tables);
        }
        // A shard that is not refined has other rows than the kept probes.
        let has_centers = kept.is_some() && self.held().len() == self.corpus.source().rows();
        if let Some(kept) = kept.as_ref().filter(|_| has_centers) {
            kept.read_into(device, graph.centers.width, graph.centers.rows(self.held()))?;
        }
        let mut draft = DraftGraph::new(device, graph, self.keys_fit)?;
        loop {
            kept = kept.filter(|kept| has_centers && kept.k >= pass.nprobe);
            self.run_one(pass, refiner.take().as_ref(), &mut draft, kept.as_mut())?;
            let Some(plan) = refinement.as_ref().filter(|_| pass.round < pass.rounds) else {
                return draft.download().map(|()| pass);
            };
            let next = refiner_of(draft.links(self.links_fit)?);
            let recall = self.try_round(plan, &next, &draft, pass.nprobe)?;
            pass = GraphPass { searched: pass.nprobe, done: 0, recall: recall.mean, ..pass };
            if let Some(nprobe) = plan.more_probes(pass.nprobe, recall).filter(|_| pass.round == 0) {
                pass.nprobe = nprobe;
                continue;
            }
            (pass.round, refiner) = (pass.round + 1, Some(next));
            pass.rounds += usize::from(pass.round == pass.rounds && plan.adds_round(pass.rounds, recall, self.monitor));
        }
    }

    fn run_one(
        &self,
        mut pass: GraphPass,
        refiner: Option<&Refiner<D>>,
        draft: &mut DraftGraph<D>,
        mut kept: Option<&mut TopK<D>>,
    ) -> Result<()> {
        let (Self { corpus, monitor, .. }, rounds) = (self, pass.rounds);
        let rows = if pass.round == rounds { self.wanted.clone() } else { self.held() };
        let (width, resumed) = (pass.nprobe.max(draft.graph.centers.width), rows.start + pass.done);
        let candidates = self.routing.length * pass.nprobe.max(1) as f64;
        let batch_rows = corpus.batch_rows_beside(refiner.map_or(0, Refiner::query_bytes), width, candidates);
        let started = Instant::now();
        for first in (resumed..rows.end).step_by(batch_rows) {
            let batch = first..rows.end.min(first + batch_rows);
            self.run_batch(pass, refiner, draft, batch.clone(), kept.as_deref_mut())?;
            if batch.end < rows.end {
                corpus.device.wait()?;
            }
            pass.done += batch.len();

            if first == resumed && pass.searched == 0 {
                self.announce(started.elapsed().mul_f64((rows.end - batch.end) as f64 / batch.len() as f64));
            }
            // A search of further lists was not foreseen, so the progress stands still during it.
            let shown = if pass.round == 0 && pass.searched > 0 { rows.len() } else { pass.done };
            let total = self.held().len();
            monitor.advance(pass.round * total + shown * total / rows.len(), (1 + rounds) * total)?;
            if (pass.done < rows.len() || pass.round < rounds) && monitor.checkpoint_due() {
                draft.download()?;
                let links =
                    refiner.map(|refiner| refiner.links.values(&corpus.device)).transpose()?.unwrap_or_default();
                let parts = [bytemuck::bytes_of(&pass), bytemuck::cast_slice(&links)];
                monitor.save(&Vec::from_iter(parts.into_iter().chain(draft.graph.parts())))?;
            }
        }
        Ok(())
    }

    fn run_batch(
        &self,
        GraphPass { searched, nprobe, .. }: GraphPass,
        refiner: Option<&Refiner<D>>,
        draft: &mut DraftGraph<D>,
        batch: Range<usize>,
        kept: Option<&mut TopK<D>>,
    ) -> Result<()> {
        let (corpus, device, queries) = (self.corpus, &self.corpus.device, self.corpus.queries(batch.clone())?);
        let (row, places) =
            (|query| batch.start + query, batch.start - self.held().start..batch.end - self.held().start);
        let probes: &TopK<D> = match kept {
            Some(kept) => kept.starting_at(batch.start),
            None => &{
                let centers = &mut draft.graph.centers;
                let probes = corpus.probe(&queries, nprobe.max(centers.width))?;
                probes.read_into(device, centers.width, centers.rows(places.clone()))?;
                probes
            },
        };
        if corpus.is_coded() {
            draft.graph.rows = places.end;
            return corpus.search_into(&queries, row, Some((probes, nprobe)), draft.graph.neighbors.rows(places));
        }
        draft.improve(places, |nearest| match refiner {
            Some(refiner) => refiner.refine(corpus, &queries, row, (probes, nprobe), nearest),
            None => {
                let route = (nprobe > 0).then_some((probes, searched..nprobe));
                corpus.for_each_block(&queries, route, |scan| device.scan(scan, nearest))
            }
        })
    }

    /// Refines the sampled rows alone, and returns their recall. The graph stays as it is.
    fn try_round(
        &self,
        plan: &Refinement,
        refiner: &Refiner<D>,
        draft: &DraftGraph<D>,
        nprobe: usize,
    ) -> Result<Recall> {
        let (corpus, device, mut found) = (self.corpus, &self.corpus.device, Vec::new());
        let further_bytes = refiner.query_bytes() + 4 * corpus.source().width();
        for rows in plan.curve.sample.chunks(corpus.batch_rows_beside(further_bytes, nprobe, 0.0).div_ceil(2)) {
            let (queries, row) = (corpus.gather(rows)?, |query: usize| rows[query] as usize);
            let mut nearest = draft.copy(rows)?;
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
