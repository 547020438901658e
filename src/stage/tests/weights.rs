//! The weights against their definition.

use std::collections::BTreeMap;

use super::*;
use crate::device::{Affinities, Calibration};

on_each_device!(
    rows_reach_their_perplexity,
    ties_share_equally,
    weights_are_the_symmetric_part,
    several_perplexities_average_their_weights,
    joint_weights_share_one_distribution,
    memory_changes_no_byte
);

fn calibrate(context: &Context, distances: &Matrix<f32>, squared: bool, perplexity: f32) -> Matrix<f32> {
    let (calibration, k) = (Calibration { squared, perplexity }, distances.width());
    Matrix::new(on_device!(context, |device| device.probabilities(distances.values(), k, calibration)).unwrap(), k)
}

fn rows_reach_their_perplexity(context: &Context) {
    for (k, perplexity) in [(2, 1.4), (5, 2.5), (32, 22.0), (32, 1.5), (33, 24.0), (300, 200.0), (300, 5.0)] {
        // Rows in all sorts of units; every third has a wild last distance, and every fifth a large first one.
        let row = |row: usize| {
            let mut distances: Vec<f32> =
                (0..k).map(|at| noise(row as u64)(at).abs() + if row.is_multiple_of(5) { 50.0 } else { 0.0 }).collect();
            distances.sort_by(f32::total_cmp);
            distances[k - 1] *= if row.is_multiple_of(3) { 1e6 } else { 1.0 };
            distances.into_iter().map(move |distance| distance * 10f32.powi(row as i32 % 41 - 20))
        };
        let distances = Matrix::new((0..200).flat_map(row).collect::<Vec<_>>(), k);
        let probabilities = calibrate(context, &distances, false, perplexity);
        for row in 0..200 {
            let p: Vec<f64> = probabilities.row(row).iter().map(|&p| p.into()).collect();
            let reached = p.iter().filter(|&&p| p > 0.0).map(|p| -p * p.ln()).sum::<f64>().exp();
            assert!((p.iter().sum::<f64>() - 1.0).abs() < 1e-4);
            assert!(
                (reached / f64::from(perplexity) - 1.0).abs() < 0.01,
                "k {k}, row {row}: {reached}, not {perplexity}"
            );

            // One β must explain every probability.
            let excess =
                |at: usize| f64::from(distances.row(row)[at]).powi(2) - f64::from(distances.row(row)[0]).powi(2);
            let last = p.iter().rposition(|&p| p > 1e-10).unwrap();
            let beta = (p[0] / p[last]).ln() / excess(last);
            assert!(
                (1..last).all(|at| (p[0] * (-beta * excess(at)).exp() / p[at] - 1.0).abs() < 0.01),
                "k {k}, row {row}"
            );
        }
    }
}

fn ties_share_equally(context: &Context) {
    let distances = Matrix::new(vec![0.0, 0.0, 0.0, 0.0, 3.0, 3.0, 3.0, 3.0, 1.0, 1.0, 1.0, 2.0], 4);
    let expected = [0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 3.0, 0.0];
    assert!(distance(calibrate(context, &distances, false, 2.0).values(), &expected) < 1e-6);
}

/// Noise in many dimensions, whose last row, at the middle, is everyone's neighbour.
pub fn with_a_hub(rows: usize) -> Matrix<f32> {
    Matrix::new((0..rows * 60).map(|at| if at / 60 == rows - 1 { 1e-3 } else { noise(3)(at) }).collect::<Vec<_>>(), 60)
}

fn weights_are_the_symmetric_part(context: &Context) {
    for (rows, k, metric) in [(2, 1, Metric::Euclidean), (2500, 32, Metric::Euclidean), (400, 75, Metric::Cosine)] {
        let job =
            Job::new(&with_a_hub(rows), |settings| (settings.graph.k, settings.input.metric) = (Some(k), Some(metric)));
        let (graph, weights) = (job.graph(context), job.weights(context));
        let perplexity = job.plan().task(Kind::Weights).unwrap().settings["perplexity"].as_f64().unwrap();
        let directed = calibrate(context, &graph.distances, metric == Metric::Cosine, perplexity as f32);
        let mut expected = BTreeMap::new();
        for (edge, (&to, p)) in graph.neighbors.values().iter().zip(directed.values()).enumerate() {
            for pair in [(edge / k, to as usize), (to as usize, edge / k)] {
                *expected.entry(pair).or_insert(0.0) += p / 2.0;
            }
        }
        assert_eq!(weights.neighbors.len(), expected.len());
        for row in 0..rows {
            let edges = weights.offsets[row] as usize..weights.offsets[row + 1] as usize;
            let (own, arrivals) = weights.neighbors[edges.clone()].split_at(k);
            assert!(own == graph.neighbors.row(row) && arrivals.is_sorted());
            assert!(
                edges.into_iter().all(
                    |edge| expected.remove(&(row, weights.neighbors[edge] as usize)) == Some(weights.weights[edge])
                )
            );
            assert!((weights.center_weights.row(row).iter().sum::<f32>() - 1.0).abs() < 1e-5);
        }
    }
}

fn memory_changes_no_byte(context: &Context) {
    let job = Job::new(&with_a_hub(4000), |_| ());
    let small = context.backend.with_room(1300 << 10);
    let tight = make::<Weights>(
        &super::context(&small),
        &job.settings,
        job.vectors.shape().rows,
        operands(None, [job.graph(context).into()]),
    )
    .unwrap();
    assert!(tight == job.weights(context));
}

fn several_perplexities_average_their_weights(context: &Context) {
    let data = blobs(300, 6, 2, 1.0);
    let weights = |perplexity, more: &[f64]| {
        let job = Job::new(&data, |settings| {
            (settings.graph.k, settings.weights.perplexity, settings.weights.more_perplexities) =
                (Some(90), Some(perplexity), Some(more.to_vec()));
        });
        job.weights(context).weights
    };
    let apart = [5.0, 20.0, 60.0].map(|perplexity| weights(perplexity, &[]));
    let mean: Vec<f32> =
        (0..apart[0].len()).map(|edge| (apart[0][edge] + apart[1][edge] + apart[2][edge]) / 3.0).collect();
    assert!(distance(&weights(5.0, &[20.0, 60.0]), &mean) < 1e-4);

    let plan = Job::new(&data, |settings| settings.weights.more_perplexities = Some(vec![110.0])).plan();
    assert_eq!(plan.task(Kind::Graph).unwrap().settings["k"], 160);
    assert_eq!(plan.task(Kind::Weights).unwrap().settings["perplexity"], 22.0);
}

fn joint_weights_share_one_distribution(context: &Context) {
    let job = Job::new(&blobs(300, 6, 2, 1.0), |settings| {
        (settings.weights.joint, settings.weights.perplexity, settings.graph.k) = (Some(true), Some(30.0), Some(32))
    });
    let (graph, weights) = (job.graph(context), job.weights(context));
    let mut on_neighbors = 0.0;
    for row in 0..300 {
        // Two centers' weights give β, and that gives the whole distribution.
        let square = |distance: &f32| f64::from(*distance).powi(2);
        let (centers, ties) = (graph.center_distances.row(row), weights.center_weights.row(row));
        let beta = f64::from(ties[0] / ties[4]).ln() / (square(&centers[4]) - square(&centers[0]));
        let share =
            |distance: &f32| 2.0 * f64::from(ties[0]) * (-beta * (square(distance) - square(&centers[0]))).exp();
        let all: Vec<f64> = graph.distances.row(row).iter().chain(centers).map(share).collect();
        let perplexity = all.iter().map(|p| -p * p.ln()).sum::<f64>().exp();
        assert!(
            (all.iter().sum::<f64>() - 1.0).abs() < 0.005 && (perplexity - 30.0).abs() < 0.3,
            "row {row}: {perplexity}"
        );
        on_neighbors += all[..32].iter().sum::<f64>();
    }
    assert!((f64::from(weights.weights.iter().sum::<f32>()) / on_neighbors - 1.0).abs() < 0.002);
}
