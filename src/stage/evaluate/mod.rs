//! Scores any map against its input, on a sample of rows that is searched for exactly among all rows.

mod divergence;
mod exact;
mod labels;
mod ranks;
mod sample;

use rayon::prelude::*;
use serde::Serialize;

use self::{exact::ExactNeighbors, sample::Subject};
use super::{
    Context, Description, Need, Operands, Setup, UserInput,
    description::Stage,
    graph::Corpus,
    memory::{LEAST_BATCH, batch_bytes, vector_bytes},
    rows::RowsInSpace,
    tsne::grid_bytes,
};
use crate::{
    Metric,
    artifact::{Artifact, Kind, Map, Scores, Space},
    device::{Device, points_bytes},
    error::{Result, bad_setting, invalid},
    matrix::Matrix,
    quantile::{median, quantile},
    random::{Purpose, Random},
    schema::{at_most, table},
    vectors::{Shape, Vectors},
};

/// Scores over all pairs of sampled rows take at most this many rows.
const MOST_PAIRED: usize = 4096;

table! {
    /// Scores a map against its input.
    EvaluateSettings {
        /// How many rows to score. Each is searched for among all rows. Default: 2,000.
        sample: usize, in 1.., as Common;
        /// The numbers of neighbours to score at. Default: 1, 10 and 100.
        k: Vec<usize>, in 1..=1000, as Common;
        /// The perplexity that the KL divergence is taken for, whatever the map's own. Default: 30.
        perplexity: f64, in 1..=1000;
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct EvaluateParameters {
    pub sample: usize,
    pub k: Vec<usize>,
    pub perplexity: f64,
    pub metric: Metric,
    pub seed: u64,
}

impl Stage for EvaluateParameters {
    const DESCRIPTION: &Description = &Description {
        inputs: &[UserInput::Vectors, UserInput::Labels],
        reads: &[Kind::Preparation, Kind::Map],
        reads_if_made: &[Kind::Graph],
        further_keys: &["seed"],
        ..Description::new("evaluate", 3, Kind::Scores)
    };
    type Settings = EvaluateSettings;

    fn resolve(settings: &EvaluateSettings, setup: &mut Setup) -> Result<Self> {
        let rows = setup.shape.rows;
        if rows < 2 {
            return Err(invalid!("scores need at least 2 rows, and the input has {rows}"));
        }
        let usual = [1, 10, 100].into_iter().filter(|&k| k == 1 || 2 * k < rows);
        let mut k = settings.k.clone().filter(|k| !k.is_empty()).unwrap_or_else(|| usual.collect());
        k.sort_unstable();
        k.dedup();
        at_most("evaluate.k", k.last().copied(), 1, rows - 1, "other rows")?;
        let perplexity = settings.perplexity.unwrap_or(((rows - 1) as f64 / 3.0).clamp(1.0, 30.0));
        if perplexity >= rows as f64 {
            return Err(bad_setting!(
                "evaluate.perplexity",
                "is {perplexity}, but there are only {rows} rows: lower it"
            ));
        }
        let sample = at_most("evaluate.sample", settings.sample, 2000, rows, "rows")?;
        Ok(Self { sample, k, perplexity, metric: setup.space.metric, seed: setup.seed })
    }

    fn need(&self, setup: &Setup) -> Need {
        self.need_for(setup.shape, setup.k, setup.dimensions)
    }

    fn run<D: Device>(&self, device: &D, context: &Context, operands: &mut Operands) -> Result<Artifact> {
        let (vectors, positions) = (operands.vectors(), &operands.get::<Map>().positions);
        let space = &Space::fit(vectors, self.metric, operands.find())?;
        let subject = Subject { vectors, space, positions, labels: operands.labels.as_deref(), graph: operands.find() };
        let (values, main_k) = (score(device, context, &subject, self)?, self.k[self.k.len() / 2]);
        Ok(Scores { metric: self.metric, rows: positions.rows(), sample: self.sample, main_k, values }.into())
    }
}

impl EvaluateParameters {
    /// Returns how many exact neighbours each sampled row needs, beside a graph that has `graph_k`.
    fn depth(&self, shape: Shape, graph_k: usize) -> usize {
        self.k.iter().copied().fold(graph_k, usize::max).max(divergence::neighbors(self.perplexity, shape.rows))
    }

    fn need_for(&self, shape: Shape, graph_k: usize, dimensions: usize) -> Need {
        let depth = self.depth(shape, graph_k);
        let pairs = self.sample.min(MOST_PAIRED) * (vector_bytes(shape) + 4 * LEAST_BATCH) + 8 * self.sample * depth;
        // The repulsion is summed once the search is over, and so shares its memory.
        let repulsion = points_bytes(shape.rows, dimensions) + grid_bytes(shape.rows, dimensions);
        let batches = batch_bytes(shape, depth, 0).max(repulsion);
        let host = 32 * shape.rows + 48 * self.sample * depth;
        Need {
            task: "evaluate",
            host,
            releasable: 0,
            buffers: pairs + batches,
            batches,
            remedy: "lower evaluate.sample",
        }
    }
}

/// Returns each score's name and value. A score that the subject does not allow is left out.
fn score<D: Device>(
    device: &D,
    context: &Context,
    subject: &Subject,
    parameters: &EvaluateParameters,
) -> Result<Vec<(String, f64)>> {
    let (shape, random) = (subject.vectors.shape(), Random::new(parameters.seed, Purpose::Evaluate));
    let [sample, paired] = [usize::MAX, MOST_PAIRED].map(|most| random.sample(parameters.sample.min(most), shape.rows));
    let widest = parameters.k.iter().copied().max().unwrap_or(1);
    let graph_k = subject.graph.map_or(0, |graph| graph.neighbors.width());
    let (depth, no_centers) = (parameters.depth(shape, graph_k), Matrix::new(vec![0.0], 1));
    let room = parameters.need_for(shape, graph_k, subject.positions.width()).spare(device, context)?;

    let on_map = {
        let vectors = Vectors::from(subject.positions.clone());
        let space = Space::fit(&vectors, Metric::Euclidean, None).map_err(|error| invalid!("in the map, {error}"))?;
        let corpus =
            Corpus::new(device, RowsInSpace { vectors: &vectors, space: &space }, &no_centers, room, widest, 0.0)?;
        ExactNeighbors::search(&corpus, &sample, widest, context.monitor)?.ids
    };
    context.monitor.advance(1, 8)?;
    let source = RowsInSpace { vectors: subject.vectors, space: subject.space };
    let corpus = Corpus::new(device, source, &no_centers, room, depth, 0.0)?;
    let truth = ExactNeighbors::search(&corpus, &sample, depth, context.monitor)?;
    context.monitor.advance(6, 8)?;

    let mut scores = ranks::scores(&corpus, subject, &truth, &on_map, &paired, &parameters.k)?;
    if let Some(labels) = subject.labels {
        let accuracy = |&k: &usize| (format!("acc{k}"), labels::accuracy(labels, &sample, &on_map, k));
        scores.extend(parameters.k.iter().map(accuracy));
        scores.push(("sep".into(), labels::silhouette(labels, &paired, subject.positions)));
    }
    let unnormalized = divergence::unnormalized(
        &corpus,
        &truth,
        subject.positions,
        parameters.perplexity,
        random.fork(0),
        context.monitor,
    )?;
    drop(corpus);
    match divergence::mean_similarity(device, subject.positions)? {
        Some(similarity) => scores.push(("kl".into(), unnormalized + similarity.ln())),
        None => context.monitor.note("kl is left out: the map is far wider than t-SNE would draw so many rows"),
    }
    scores.push(("stray".into(), stray(subject.positions, &sample)));
    scores.retain(|(_, value)| value.is_finite());
    Ok(scores)
}

/// Returns the radius of the farthest point, over the radius that holds 99% of them.
fn stray(positions: &Matrix<f32>, sample: &[u32]) -> f64 {
    let middle = |axis: usize| median(sample.iter().map(|&row| f64::from(positions.row(row as usize)[axis])));
    let middle = Vec::from_iter((0..positions.width()).filter_map(middle));
    let square =
        |point: &[f32]| point.iter().zip(&middle).map(|(&value, middle)| (f64::from(value) - middle).powi(2)).sum();
    let squares: Vec<f64> = positions.values().par_chunks(positions.width()).map(square).collect();
    let farthest = squares.iter().copied().fold(0.0, f64::max);
    (farthest / quantile(squares, 0.99).unwrap_or_default()).sqrt()
}
