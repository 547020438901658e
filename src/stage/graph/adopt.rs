//! A graph from neighbours that another program found.

use std::ops::Range;

use rayon::prelude::*;

use super::{Found, corpus::Corpus, lookup::Lookup};
use crate::{
    artifact::{Centers, Graph, Search},
    device::{Device, MISSING, Scan},
    error::{Result, invalid},
    input::{Faults, Vectors},
    quantile::median,
    random::{Purpose, Random},
    settings::{GraphSettings, Index, Metric},
    stage::{Context, memory, source::Source},
};

/// How many rows tell what the distances are, and the recall.
const SAMPLE: usize = 256;
/// How many rows one task takes.
const RUN: usize = 1024;
/// Rounding can take a distance such as 1 − cos this far below zero.
const LEAST_DISTANCE: f64 = -1e-4;

/// For each row, ids of other rows and perhaps of itself, with −1 for none; and a number for each id.
pub struct Given {
    pub ids: Vectors,
    pub distances: Option<Vectors>,
}

/// What the given numbers are.
#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Distances,
    Squares,
    /// Similarities, or absent. Distances are then measured from the vectors.
    Unusable,
}

impl Given {
    /// How many neighbours each row has, but for itself.
    pub fn width(&self) -> usize {
        let shape = self.ids.shape();
        let names_itself = |ids: &mut Vec<f64>, row: usize| {
            self.ids.read(row, ids);
            ids.contains(&(row as f64))
        };
        let own = (0..shape.rows).into_par_iter().map_init(|| vec![0.0; shape.dimension], names_itself).any(|own| own);
        shape.dimension - usize::from(own)
    }

    /// A row's ids and their numbers, without itself and the gaps. An error is a predicate of the row.
    fn row(&self, row: usize) -> Result<(Vec<u32>, Vec<f64>), String> {
        let shape = self.ids.shape();
        let (mut ids, mut numbers) = (vec![0.0; shape.dimension], vec![0.0; shape.dimension]);
        self.ids.read(row, &mut ids);
        self.distances.iter().for_each(|distances| distances.read(row, &mut numbers));
        // In an unsigned type, −1 is the largest value.
        let is_gap = |id: f64| [-1.0, u32::MAX.into(), u64::MAX as f64].contains(&id);
        let (ids, numbers): (Vec<_>, Vec<_>) =
            ids.into_iter().zip(numbers).filter(|&(id, _)| !is_gap(id) && id != row as f64).unzip();
        if let Some(id) = ids.iter().find(|&&id| id != f64::from(id as u32) || id >= shape.rows as f64) {
            return Err(format!("names {id}, but ids are row numbers from 0 to {}, or -1 for none", shape.rows - 1));
        }
        if let Some(number) = numbers.iter().find(|&&number| !(number as f32).is_finite()) {
            return Err(format!("has the distance {number}"));
        }
        let ids = Vec::from_iter(ids.into_iter().map(|id| id as u32));
        let mut sorted = ids.clone();
        sorted.sort_unstable();
        match sorted.array_windows().find(|[a, b]| a == b) {
            Some([id, _]) => Err(format!("names {id} twice")),
            None => Ok((ids, numbers)),
        }
    }

    /// faiss gives squared distances, and inner products in descending order.
    fn unit(&self, source: Source, sample: &[u32]) -> Unit {
        let rows = sample.iter().filter_map(|&row| Some((row as usize, self.row(row as usize).ok()?)));
        let (mut falling, mut rising, mut misfits) = (0, 0, [Vec::new(), Vec::new()]);
        for (row, (ids, numbers)) in rows {
            falling += usize::from(numbers.first() > numbers.last());
            rising += usize::from(numbers.first() < numbers.last());
            for (square, number) in
                source.squares(row, &ids, &mut Vec::new()).into_iter().zip(numbers).filter(|pair| pair.0 > 0.0)
            {
                let distance = f64::from(source.space.distance(square));
                (1..)
                    .zip(&mut misfits)
                    .for_each(|(power, misfits)| misfits.push((number / distance.powi(power)).ln().abs()));
            }
        }
        let [plain, squared] = misfits.map(|misfits| median(misfits).unwrap_or_default());
        match source.space.metric {
            _ if self.distances.is_none() || falling > 9 * rising => Unit::Unusable,
            Metric::InnerProduct => Unit::Unusable,
            Metric::Euclidean if squared < plain.min(0.5) => Unit::Squares,
            _ => Unit::Distances,
        }
    }

    /// A row's neighbours, nearest first.
    fn ranked(
        &self,
        source: Source,
        unit: Unit,
        row: usize,
        scratch: &mut Vec<f32>,
    ) -> Result<Vec<(f32, u32)>, String> {
        let (ids, numbers) = self.row(row)?;
        if let Some(number) = numbers.iter().find(|&&number| unit == Unit::Distances && number < LEAST_DISTANCE) {
            return Err(format!("has the negative distance {number}"));
        }
        let numbers = numbers.into_iter().map(|number| if number > 0.0 { number as f32 } else { 0.0 });
        let distances: Vec<f32> = match unit {
            Unit::Distances => numbers.collect(),
            Unit::Squares => numbers.map(f32::sqrt).collect(),
            Unit::Unusable => {
                source.squares(row, &ids, scratch).into_iter().map(|square| source.space.distance(square)).collect()
            }
        };
        let mut ranked = Vec::from_iter(distances.into_iter().zip(ids));
        ranked.sort_unstable_by_key(|&(distance, id)| (distance.to_bits(), id));
        Ok(ranked)
    }
}

pub fn run<D: Device>(
    device: &D,
    context: &Context,
    vectors: &Vectors,
    centers: &Centers,
    given: &Given,
    settings: &GraphSettings,
    rows: Range<usize>,
) -> Result<Graph> {
    let source = Source { vectors, space: &centers.space };
    let (k, lists, note) = (settings.k, centers.vectors.rows(), |line: &str| context.monitor.note(line));
    let settings = &GraphSettings {
        index: if settings.index == Index::Exact { Index::Exact } else { Index::Ivf },
        ..settings.clone()
    };
    let sample = Random::new(0, Purpose::Recall).sample(SAMPLE, source.rows());
    let unit = given.unit(source, &sample);
    match unit {
        Unit::Distances => {}
        Unit::Squares => note("the given distances are squares, so their roots are taken"),
        Unit::Unusable => note("the given neighbours' distances are measured from the vectors"),
    }
    let need = memory::graph(source.vectors.shape(), rows.len(), lists, 0, settings);
    need.check(device, context)?;

    let mut found = Found::new(rows.len(), settings, &());
    let [neighbors, nearest] = &mut found.tables;
    let runs = neighbors.ids.par_chunks_mut(RUN * k).zip(neighbors.distances.par_chunks_mut(RUN * k)).enumerate();
    let faults = runs.map_init(Vec::new, |scratch, (run, (ids, distances))| {
        let mut faults = Faults::default();
        for (row, (ids, distances)) in (rows.start + run * RUN..).zip(ids.chunks_mut(k).zip(distances.chunks_mut(k))) {
            let mut ranked =
                given.ranked(source, unit, row, scratch).map_err(|fault| faults.add(row, || fault)).unwrap_or_default();
            ranked.resize(k, (0.0, MISSING));
            (0..k).for_each(|rank| (distances[rank], ids[rank]) = ranked[rank]);
        }
        faults
    });
    let mut all = Faults::default();
    faults.collect::<Vec<_>>().into_iter().for_each(|faults| all.append(faults, 0));
    all.check().map_err(|error| invalid!("in graph.neighbors, {error}"))?;

    let corpus =
        Corpus::new(device, source, &centers.vectors, need.spare(device, context), k, Scan::<D>::USUAL_TOLERANCE)?;
    let (unit_of, batch_rows) = (|square| source.space.distance(square), corpus.batch_rows(nearest.width, 0.0));
    for first in (0..rows.len()).step_by(batch_rows) {
        let batch = first..rows.len().min(first + batch_rows);
        let probes = corpus.probe(&corpus.queries(rows.start + batch.start..rows.start + batch.end)?, nearest.width)?;
        probes.read_into(device, nearest.width, nearest.rows(batch.clone()), unit_of)?;
        context.monitor.advance(batch.end, rows.len());
    }
    let (truth, _) = corpus.search_rows(&sample, k, None)?;
    let hits = |(&row, truth): (&u32, &[u32])| {
        let ranked = given.ranked(source, unit, row as usize, &mut Vec::new()).unwrap_or_default();
        let ids = Vec::from_iter(truth[k - 1..].iter().copied().chain(ranked.into_iter().take(k).map(|(_, id)| id)));
        let squares = source.squares(row as usize, &ids, &mut Vec::new());
        squares[1..].iter().filter(|&&square| square <= squares[0]).count()
    };
    let recall = sample.par_iter().zip(truth.par_chunks(k)).map(hits).sum::<usize>() as f64 / truth.len() as f64;

    let short = Vec::from_iter(
        rows.clone().filter(|row| neighbors.ids[(row - rows.start + 1) * k - 1] == MISSING).map(|row| row as u32),
    );
    if !short.is_empty() {
        note(&format!("{} rows were given fewer than {k} neighbours, so qvis searches for theirs", short.len()));
        let hits = Lookup::new(corpus, None, settings, context.monitor)?.nearest(source, &short, k + 1)?;
        for (&row, (hit_ids, squares)) in short.iter().zip(hits.ids.chunks(k + 1).zip(hits.squares.chunks(k + 1))) {
            let (ids, distances) = neighbors.rows(row as usize - rows.start..row as usize - rows.start + 1);
            for (rank, (&id, &square)) in hit_ids.iter().zip(squares).filter(|(id, _)| **id != row).take(k).enumerate()
            {
                (ids[rank], distances[rank]) = (id, unit_of(square));
            }
        }
    }
    Ok(found.into_graph(Search { metric: source.space.metric, lists, probes: 0, recall }))
}
