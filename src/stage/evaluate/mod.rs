//! Scores any map against its input, on a sample of rows that is searched exactly against all rows.

mod divergence;
mod labels;
mod ranks;

use rayon::prelude::*;

use super::{
    Context,
    graph::Corpus,
    memory::{
        Need, {self},
    },
};
use crate::{
    artifact::{Graph, Space},
    device::Device,
    error::{Result, invalid},
    input::Vectors,
    matrix::Matrix,
    quantile::{median, quantile},
    random::{Purpose, Random},
    settings::{EvaluateSettings, Metric, Shape},
    stage::source::Source,
};

/// Scores over all pairs of sampled rows take at most this many rows.
const MOST_PAIRED: usize = 4096;

/// A map, and what it is scored against.
pub struct Subject<'a> {
    pub vectors: &'a Vectors,
    pub space: &'a Space,
    pub positions: &'a Matrix<f32>,
    /// Each row's class, numbered from 1; 0 for a row that has none.
    pub labels: Option<&'a [u32]>,
    pub graph: Option<&'a Graph>,
}

/// Each score's name and value. A score that the subject does not allow is left out.
pub type Scores = Vec<(String, f64)>;

/// Some rows' exact nearest other rows, with their d².
struct Neighbors {
    rows: Vec<u32>,
    ids: Matrix<u32>,
    squares: Matrix<f32>,
}

impl Neighbors {
    fn search<D: Device>(corpus: &Corpus<D>, rows: &[u32], k: usize) -> Result<Self> {
        let (ids, squares) = corpus.search_rows(rows, k, None)?;
        Ok(Self { rows: rows.into(), ids: Matrix::new(ids, k), squares: Matrix::new(squares, k) })
    }
}

/// How many exact neighbours each sampled row needs.
fn depth(shape: Shape, graph_k: usize, settings: &EvaluateSettings) -> usize {
    settings.k.iter().copied().fold(graph_k, usize::max).max(divergence::neighbors(settings.perplexity, shape.rows))
}

/// The memory for a map of these `dimensions`, with a graph of `graph_k` neighbours.
pub fn need(shape: Shape, graph_k: usize, dimensions: usize, settings: &EvaluateSettings) -> Need {
    let sample = settings.sample.min(shape.rows);
    memory::evaluate(shape, sample, sample.min(MOST_PAIRED), depth(shape, graph_k, settings), dimensions)
}

pub fn run<D: Device>(device: &D, context: &Context, subject: &Subject, settings: &EvaluateSettings) -> Result<Scores> {
    let (shape, random) = (subject.vectors.shape(), Random::new(settings.seed, Purpose::Evaluate));
    let [sample, paired] = [usize::MAX, MOST_PAIRED].map(|most| random.sample(settings.sample.min(most), shape.rows));
    let widest = settings.k.iter().copied().max().unwrap_or(1);
    let graph_k = subject.graph.map_or(0, |graph| graph.neighbors.width());
    let (depth, need) = (depth(shape, graph_k, settings), need(shape, graph_k, subject.positions.width(), settings));
    need.check(device, context)?;
    let (room, no_centers) = (need.spare(device, context), Matrix::new(vec![0.0], 1));

    let on_map = {
        let vectors = Vectors::from(subject.positions.clone());
        let space = Space::fit(&vectors, Metric::Euclidean, None).map_err(|error| invalid!("in the map, {error}"))?;
        let corpus = Corpus::new(device, Source { vectors: &vectors, space: &space }, &no_centers, room, widest, 0.0)?;
        Neighbors::search(&corpus, &sample, widest)?.ids
    };
    context.monitor.advance(1, 8);
    let source = Source { vectors: subject.vectors, space: subject.space };
    let corpus = Corpus::new(device, source, &no_centers, room, depth, 0.0)?;
    let truth = Neighbors::search(&corpus, &sample, depth)?;
    context.monitor.advance(6, 8);

    let mut scores = ranks::scores(&corpus, subject, &truth, &on_map, &paired, &settings.k)?;
    if let Some(labels) = subject.labels {
        let accuracy = |&k: &usize| (format!("acc{k}"), labels::accuracy(labels, &sample, &on_map, k));
        scores.extend(settings.k.iter().map(accuracy));
        scores.push(("sep".into(), labels::silhouette(labels, &paired, subject.positions)));
    }
    let unnormalized =
        divergence::unnormalized(&corpus, &truth, subject.positions, settings.perplexity, random.fork(0))?;
    drop(corpus);
    match divergence::mean_similarity(device, subject.positions)? {
        Some(similarity) => scores.push(("kl".into(), unnormalized + similarity.ln())),
        None => context.monitor.note("kl is left out: the map is far wider than t-SNE would draw so many rows"),
    }
    scores.push(("stray".into(), stray(subject.positions, &sample)));
    scores.retain(|(_, value)| value.is_finite());
    Ok(scores)
}

/// The distance between two rows on the map.
fn apart(positions: &Matrix<f32>, a: u32, b: u32) -> f64 {
    let offsets = positions.row(a as usize).iter().zip(positions.row(b as usize));
    offsets.map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum::<f64>().sqrt()
}

/// NaN if there are no values.
fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The radius of the farthest point, over the radius that holds 99% of them.
fn stray(positions: &Matrix<f32>, sample: &[u32]) -> f64 {
    let middle = |axis: usize| median(sample.iter().map(|&row| f64::from(positions.row(row as usize)[axis])));
    let middle = Vec::from_iter((0..positions.width()).filter_map(middle));
    let square =
        |point: &[f32]| point.iter().zip(&middle).map(|(&value, middle)| (f64::from(value) - middle).powi(2)).sum();
    let squares: Vec<f64> = positions.values().par_chunks(positions.width()).map(square).collect();
    let farthest = squares.iter().copied().fold(0.0, f64::max);
    (farthest / quantile(squares, 0.99).unwrap_or_default()).sqrt()
}
