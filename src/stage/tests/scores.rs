//! The scores against their definitions, worked out over all pairs in f64.

use std::collections::BTreeMap;

use arrow_buffer::Buffer;

use super::*;
use crate::vectors::{Block, Element};

on_each_device!(
    rank_scores_are_exact_on_all_rows_and_close_on_a_sample,
    the_divergence_is_that_of_the_whole_weights,
    label_scores_pass_over_missing_labels,
    stray_is_the_farthest_radius_over_the_usual,
    recall_counts_a_tie_as_a_hit,
    rows_that_f32_cannot_tell_apart_are_scored_as_they_are,
    a_wide_map_has_no_divergence,
);

#[derive(Default)]
struct Given<'a> {
    settings: EvaluateSettings,
    seed: u64,
    labels: Option<&'a [u32]>,
    graph: Option<&'a Graph>,
}

fn score(context: &Context, data: &Matrix<f32>, positions: &Matrix<f32>, given: Given) -> BTreeMap<String, f64> {
    score_vectors(context, &data.clone().into(), positions, given)
}

fn score_vectors(context: &Context, vectors: &Vectors, positions: &Matrix<f32>, given: Given) -> BTreeMap<String, f64> {
    let map = Map { positions: positions.clone(), centers: Vec::new().into(), snapshots: Vec::new() };
    let mut operands = Operands { labels: given.labels.map(Into::into), ..operands(Some(vectors), [map.into()]) };
    given.graph.into_iter().for_each(|graph| operands.insert(graph.clone()));
    let settings = Settings { seed: given.seed, evaluate: given.settings, ..Settings::default() };
    make::<crate::artifact::Scores>(context, &settings, 0, operands).unwrap().values.into_iter().collect()
}

/// A poor map: the first columns, times `scale`.
fn shadow(data: &Matrix<f32>, dimensions: usize, scale: f32) -> Matrix<f32> {
    let values = data.values().chunks(data.width()).flat_map(|row| &row[..dimensions]);
    Matrix::new(Vec::from_iter(values.map(|value| value * scale)), dimensions)
}

/// The other rows, nearest first.
fn ranking(data: &Matrix<f32>, row: usize) -> Vec<usize> {
    let mut others = Vec::from_iter((0..data.rows()).filter(|&other| other != row));
    others.sort_by_cached_key(|&other| distance(data.row(row), data.row(other)).to_bits());
    others
}

fn rank_scores_are_exact_on_all_rows_and_close_on_a_sample(context: &Context) {
    const ROWS: usize = 500;
    let data = blobs(ROWS, 6, 4, 1.5);
    let map = shadow(&data, 3, 1.0);
    let mut expected = BTreeMap::from(["trust1", "trust7"].map(|name| (name.to_string(), 1.0)));
    for row in 0..ROWS {
        let (truth, found) = (ranking(&data, row), ranking(&map, row));
        for k in [1, 7] {
            for rank in found[..k].iter().map(|other| 1 + truth.iter().position(|true_| true_ == other).unwrap()) {
                *expected.entry(format!("nn{k}")).or_default() += f64::from(rank <= k) / (ROWS * k) as f64;
                *expected.entry(format!("trust{k}")).or_default() -=
                    2.0 * rank.saturating_sub(k) as f64 / (ROWS * k * (2 * ROWS - 3 * k - 1)) as f64;
            }
        }
    }
    expected.insert("top1_error".into(), 1.0 - expected["nn1"]);
    let mut pairs = Vec::from_iter((0..ROWS).flat_map(|a| (0..a).map(move |b| (a, b))));
    pairs.sort_by_cached_key(|&(a, b)| distance(data.row(a), data.row(b)).to_bits());
    let mut pairs = Vec::from_iter(pairs.into_iter().enumerate());
    pairs.sort_by_cached_key(|&(_, (a, b))| distance(map.row(a), map.row(b)).to_bits());
    let shifts: f64 = pairs.iter().enumerate().map(|(rank, (other, _))| (rank.abs_diff(*other) as f64).powi(2)).sum();
    expected.insert("global".into(), 1.0 - 6.0 * shifts / ((pairs.len() as f64).powi(3) - pairs.len() as f64));

    // At this perplexity the exact search stops at 7 rows, so most ranks are counted from the sample.
    let sampled = |sample, seed| {
        let settings = EvaluateSettings { sample: Some(sample), k: Some(vec![7, 1]), perplexity: Some(2.0) };
        score(context, &data, &map, Given { settings, seed, ..Given::default() })
    };
    let (all, some) = (sampled(ROWS, 0), sampled(250, 0));
    for (name, expected) in expected {
        let slack = if name.starts_with("trust") { 0.01 } else { 0.06 };
        assert!(
            (all[&name] - expected).abs() < 1e-4 && (some[&name] - expected).abs() < slack,
            "{name} {expected}: {all:?} {some:?}"
        );
    }
    assert!(some != all && some == sampled(250, 0) && some != sampled(250, 1));
}

fn the_divergence_is_that_of_the_whole_weights(context: &Context) {
    // The first sums all pairs, and the second uses the grid.
    for (rows, perplexity) in [(900, 30.0), (17_000, 4.0)] {
        let data = blobs(rows, 4, 4, 2.0);
        let map = shadow(&data, 2, 4.0);
        let weights = Job::new(&data, |settings| {
            (settings.graph.k, settings.weights.perplexity) = (Some(3 * perplexity as usize + 1), Some(perplexity));
            settings.graph.index = Some(Index::Exact);
        })
        .weights(context);
        let q = |a: usize, b: usize| 1.0 / (1.0 + distance(map.row(a), map.row(b)).powi(2));
        let some = || (0..rows).step_by((rows / 900) | 1);
        let z = some().map(|a| (0..rows).map(|b| q(a, b)).sum::<f64>() - 1.0).sum::<f64>() / some().count() as f64
            * rows as f64;
        let edges = (0..rows)
            .flat_map(|row| (weights.offsets[row]..weights.offsets[row + 1]).map(move |at| (row, at as usize)));
        let term = |(row, at): (usize, usize)| {
            let p = f64::from(weights.weights[at]).max(1e-30) / rows as f64;
            p * (p * z / q(row, weights.neighbors[at] as usize)).ln()
        };
        let expected: f64 = edges.map(term).sum();
        let settings = EvaluateSettings { perplexity: Some(perplexity), k: Some(vec![1]), sample: None };
        let found = score(context, &data, &map, Given { settings, ..Given::default() })["kl"];
        assert!((found - expected).abs() < 0.07, "{rows} rows: {found} for {expected}");
    }
}

fn label_scores_pass_over_missing_labels(context: &Context) {
    let line = Matrix::new(Vec::from_iter([0.0, 1.0, 2.5, 10.0, 11.0, 30.0].into_iter().flat_map(|x| [x, 0.0])), 2);
    let settings = EvaluateSettings { k: Some(vec![1, 2]), ..EvaluateSettings::default() };
    let scores =
        score(context, &line, &line, Given { settings, labels: Some(&[1, 1, 2, 2, 2, 0]), ..Given::default() });
    // Only the third row is voted wrong. With two votes the first two rows have ties, which label 1 wins.
    assert_eq!([scores["acc1"], scores["acc2"], scores["nn2"]], [0.8, 0.8, 1.0]);
    let silhouettes = [1.0 - 3.0 / 23.5, 1.0 - 3.0 / 20.5, 2.0 / 8.0 - 1.0, 1.0 - 4.25 / 9.5, 1.0 - 4.75 / 10.5];
    assert!((scores["sep"] - silhouettes.iter().sum::<f64>() / 5.0).abs() < 1e-9, "{scores:?}");
}

fn stray_is_the_farthest_radius_over_the_usual(context: &Context) {
    let line = Matrix::new(Vec::from_iter((0..200).chain([1000]).flat_map(|x| [x as f32, 0.0])), 2);
    assert!((score(context, &line, &line, Given::default())["stray"] - 900.0 / 99.0).abs() < 1e-9);
}

fn recall_counts_a_tie_as_a_hit(context: &Context) {
    // Rows 4i to 4i + 3 are copies. Each names the last two of its fellows, or one of them and a stranger.
    let distinct = blobs(50, 5, 1, 0.0);
    let data = Matrix::new(Vec::from_iter((0..200).flat_map(|row| distinct.row(row / 4)).copied()), 5);
    let mut graph = Job::new(&data, |settings| settings.graph.k = Some(2)).graph(context);
    for (second, expected) in [(2, 1.0), (4, 0.5)] {
        graph.neighbors = Matrix::new(Vec::from_iter((0..200).flat_map(|row| [row ^ 3, row ^ second])), 2);
        let scores = score(context, &data, &shadow(&data, 2, 1.0), Given { graph: Some(&graph), ..Given::default() });
        assert_eq!(scores["recall"], expected);
    }
}

fn rows_that_f32_cannot_tell_apart_are_scored_as_they_are(context: &Context) {
    // Three clusters of 300 rows, each a billionth as wide as they are apart. The good map shows them as they are.
    let (inner, corner) = (blobs(900, 2, 1, 0.0), |at: usize| [1.0, 5.0, 2.0, 1.0, 6.0, 3.0][at % 6]);
    let values = (0..1800).map(|at| corner(at) + 1e-9 * f64::from(inner.values()[at]));
    let vectors = Vectors::new(vec![Block::packed(Buffer::from_iter(values), Element::F64, 2)], 2);
    let good = Matrix::new(Vec::from_iter((0..1800).map(|at| 100.0 * corner(at) as f32 + inner.values()[at])), 2);
    let graph = Job { vectors: vectors.clone(), settings: Settings::default() }.graph(context);
    let scores = score_vectors(context, &vectors, &good, Given { graph: Some(&graph), ..Given::default() });
    assert!(scores["nn10"] > 0.999 && scores["recall"] < 0.7, "{scores:?}");
}

fn a_wide_map_has_no_divergence(context: &Context) {
    let data = blobs(17_000, 2, 1, 0.0);
    let settings = EvaluateSettings { sample: Some(50), ..EvaluateSettings::default() };
    let scores = score(context, &data, &shadow(&data, 2, 1e5), Given { settings, ..Given::default() });
    assert!(!scores.contains_key("kl") && scores["nn10"] == 1.0 && scores["global"] > 0.9999, "{scores:?}");
}
