//! Stage 3: distances become t-SNE's symmetric affinities, with each point's Gaussian calibrated to a perplexity.

use std::iter::successors;

use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use bytemuck::Pod;
use rayon::prelude::*;
use serde::Serialize;

use super::{
    Context, Description, Need, Operands, Setup,
    description::Stage,
    graph::{MOST_K, USUAL_K, usual_k},
};
use crate::{
    Metric,
    artifact::{Artifact, CrowdedRow, Graph, Kind, Weights},
    device::{Calibration, Csr, Device, DeviceMatrix, zeroed},
    error::{Result, bad_setting},
    matrix::Matrix,
    schema::{refuse_idle, table},
    vectors::Shape,
};

/// Perplexity over k, when one follows from the other. t-SNE usually has a third, but the far neighbours weigh little.
const PERPLEXITY_PER_NEIGHBOR: f64 = 22.0 / USUAL_K as f64;
/// Beyond this the weights are nearly flat, and the map keeps fewer true neighbours.
const MOST_PERPLEXITY_PER_NEIGHBOR: f64 = 0.75;
/// Symmetrising adds about half as many edges again to real data's graphs, and at most as many.
const EDGES_PER_NEIGHBOR: f64 = 1.6;
const MOST_FURTHER_PERPLEXITIES: usize = 16;

table! {
    /// Turns the graph's distances into symmetric affinities.
    WeightsSettings {
        /// The effective number of neighbours, which may be at most 0.75 k. Default: 22, or about two thirds of a k
        /// that is set.
        perplexity: f64, in 1..=4096, as Common;
        /// The effective number of centers that a point belongs to. Default: half of `graph.nearest_centers`.
        center_perplexity: f64, in 1..;
        /// Up to 16 further perplexities, whose affinities are averaged in. A large one beside the usual one keeps more
        /// of the structure between neighbourhoods. Default: none.
        more_perplexities: Vec<f64>, in 1..=4096;
        /// Solves `perplexity` over neighbours and centers together, and halves the centers' weights, as the paper
        /// does. The perplexity may then reach k.
        joint: bool = false, as Paper;
        /// Keeps each edge in both directions. Without, a point is attracted only along its own k edges, as in the
        /// paper.
        reverse_edges: bool = true, as Paper;
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct WeightsParameters {
    pub perplexity: f64,
    /// This is `None` where the centers' weights are solved jointly with the neighbours'.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub center_perplexity: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub more_perplexities: Vec<f64>,
    joint: bool,
    reverse_edges: bool,
}

impl Stage for WeightsParameters {
    const DESCRIPTION: &Description = &Description {
        reads: &[Kind::Graph],
        command: Some("Stage 3: turn the graph's distances into affinities"),
        ..Description::new("weights", 2, Kind::Weights)
    };
    type Settings = WeightsSettings;

    fn request(settings: &WeightsSettings, setup: &mut Setup) {
        let (rows, set) =
            (setup.shape.rows, settings.perplexity.iter().chain(settings.more_perplexities.iter().flatten()));
        let main = settings.perplexity.unwrap_or(perplexity_for(usual_k(rows)));
        setup.wanted_k =
            set.copied().reduce(f64::max).map(|largest| neighbors_for(largest.max(main), rows).min(MOST_K));
    }

    fn resolve(settings: &WeightsSettings, setup: &mut Setup) -> Result<Self> {
        let Setup { shape: Shape { rows, .. }, k, nearest_centers, .. } = *setup;
        // The perplexity follows k, unless k has itself followed a larger perplexity beside the usual one.
        let perplexity =
            settings.perplexity.unwrap_or(perplexity_for(if setup.wanted_k == Some(k) { usual_k(rows) } else { k }));
        let (more_perplexities, joint) = (settings.more_perplexities.clone().unwrap_or_default(), settings.joint());
        if more_perplexities.len() > MOST_FURTHER_PERPLEXITIES {
            return Err(bad_setting!(
                "weights.more_perplexities",
                "may have at most {MOST_FURTHER_PERPLEXITIES} values"
            ));
        }
        let most = if joint { k as f64 } else { perplexity_limit(k) };
        let largest = more_perplexities.iter().copied().fold(perplexity, f64::max);
        if largest > most {
            let (key, verb) =
                if largest == perplexity { ("weights.perplexity", "is") } else { ("weights.more_perplexities", "has") };
            let needed = if joint { largest } else { largest / MOST_PERPLEXITY_PER_NEIGHBOR }.ceil();
            let remedy = match needed < rows.min(MOST_K + 1) as f64 {
                true => format!("raise graph.k to at least {needed}, or lower the perplexity"),
                false => {
                    format!("{rows} rows allow a perplexity of at most {}", perplexity_limit(MOST_K.min(rows - 1)))
                }
            };
            return Err(bad_setting!(key, "{verb} {largest}, but {k} neighbours support at most {most}: {remedy}"));
        }
        refuse_idle("weights.center_perplexity", &settings.center_perplexity, !joint, "while weights.joint is true")?;
        let center_perplexity = settings.center_perplexity.unwrap_or((nearest_centers as f64 / 2.0).max(1.0));
        if center_perplexity > nearest_centers as f64 {
            return Err(bad_setting!(
                "weights.center_perplexity",
                "is {center_perplexity}, but each point has {nearest_centers} centers: lower it, or raise graph.nearest_centers"
            ));
        }
        setup.edges = ((rows * k) as f64 * EDGES_PER_NEIGHBOR) as usize;
        Ok(Self {
            perplexity,
            center_perplexity: (!joint).then_some(center_perplexity),
            more_perplexities,
            joint,
            reverse_edges: settings.reverse_edges(),
        })
    }

    fn need(&self, setup: &Setup) -> Need {
        let Setup { shape: Shape { rows, .. }, k, nearest_centers, edges, .. } = *setup;
        Need {
            task: "weights",
            host: 8 * (rows * k + edges) + rows * (12 * nearest_centers + 12),
            releasable: 8 * rows * k,
            buffers: rows * (12 * k + 32),
            batches: 0,
            remedy: "map fewer rows, or lower graph.k",
        }
    }

    fn run<D: Device>(&self, device: &D, context: &Context, operands: &mut Operands) -> Result<Artifact> {
        affinities(device, context, operands.take(), self).map(Artifact::from)
    }
}

/// Returns the k that suits a perplexity, among `rows` points.
pub fn neighbors_for(perplexity: f64, rows: usize) -> usize {
    ((perplexity / PERPLEXITY_PER_NEIGHBOR).ceil() as usize).min(rows.saturating_sub(1))
}

fn perplexity_for(k: usize) -> f64 {
    (k as f64 * PERPLEXITY_PER_NEIGHBOR).max(1.0)
}

pub fn perplexity_limit(k: usize) -> f64 {
    (k as f64 * MOST_PERPLEXITY_PER_NEIGHBOR).max(1.0)
}

fn affinities<D: Device>(
    device: &D,
    context: &Context,
    graph: Graph,
    parameters: &WeightsParameters,
) -> Result<Weights> {
    // One minus the cosine is half the squared distance between unit vectors.
    let (k, squared) = (graph.neighbors.width(), graph.search.metric != Metric::Euclidean);
    let calibration = |perplexity: f64| Calibration { squared, perplexity: perplexity as f32 };
    let averaged = |distances: &[f32], width: usize| {
        let mut mean = device.probabilities(distances, width, calibration(parameters.perplexity))?;
        for (count, &perplexity) in (2..).zip(&parameters.more_perplexities) {
            let next = device.probabilities(distances, width, calibration(perplexity))?;
            mean.par_iter_mut().zip(next).for_each(|(mean, next)| *mean += (next - *mean) / count as f32);
        }
        Result::<_>::Ok(mean)
    };

    let mut probabilities = past_copies(device, &graph, &graph.distances, distinct_distances)?;
    let center_weights = if let Some(center_perplexity) = parameters.center_perplexity {
        match parameters.more_perplexities.is_empty() {
            true => device.calibrate(&mut probabilities, calibration(parameters.perplexity))?,
            false => probabilities = device.upload(&averaged(&device.download(&probabilities)?, k)?, k)?,
        }
        // In many dimensions centers are nearer than any neighbour, and solved together they take most of the weight.
        device.probabilities(graph.center_distances.values(), graph.centers.width(), calibration(center_perplexity))?
    } else {
        let distances = Matrix::new(device.download(&probabilities)?, k);
        let (solved, center_weights) = solve_jointly(&distances, &graph.center_distances, averaged)?;
        probabilities = device.build(solved.rows(), k, |first, rows: &mut [f32]| {
            (first..).zip(rows.chunks_mut(k)).for_each(|(row, out)| out.copy_from_slice(&solved.row(row)[..k]));
        })?;
        center_weights
    };
    let neighbors = past_copies(device, &graph, &graph.neighbors, distinct_neighbors)?;
    let (originals, centers) = (originals(&graph), graph.centers.clone());
    // The result takes the graph's place in memory.
    drop(graph);
    context.monitor.advance(1, 3)?;

    let csr = device.symmetrize(&neighbors, &probabilities)?;
    let csr = if parameters.reverse_edges { csr } else { without_reverse_edges(&csr, k) };
    context.monitor.advance(3, 3)?;
    Ok(Weights {
        offsets: csr.offsets.into(),
        neighbors: csr.columns.into(),
        weights: csr.values.into(),
        center_weights: Matrix::new(center_weights, centers.width()),
        centers,
        originals,
    })
}

/// Returns the first row that equals each row, if any is a copy.
fn originals(graph: &Graph) -> Option<ScalarBuffer<u32>> {
    let rows = (0..graph.neighbors.rows() as u32).into_par_iter().with_min_len(1 << 14);
    let original = |row| successors(Some(row), |&row| graph.copy_of(row as usize)).last().unwrap_or(row);
    (graph.copies() > 0).then(|| Vec::from_par_iter(rows.map(original)).into())
}

/// Uploads one of the graph's tables, in which `replace` gives each crowded row its distinct neighbours in place of its
/// nearest.
fn past_copies<D: Device, T: ArrowNativeType + Pod>(
    device: &D,
    graph: &Graph,
    table: &Matrix<T>,
    replace: impl Fn(&CrowdedRow, &[T], &mut [T]) + Sync,
) -> Result<DeviceMatrix<D, T>> {
    let k = table.width();
    device.build(table.rows(), k, |first, rows: &mut [T]| {
        rows.copy_from_slice(&table.values()[first * k..][..rows.len()]);
        let [start, end] =
            [first, first + rows.len() / k].map(|row| graph.crowded.partition_point(|crowded| crowded.row < row));
        for crowded in &graph.crowded[start..end] {
            replace(crowded, table.row(crowded.row), &mut rows[(crowded.row - first) * k..][..k]);
        }
    })
}

/// Where there are fewer than k distinct rows, copies fill the remaining places.
fn distinct_neighbors(CrowdedRow { neighbors, .. }: &CrowdedRow, nearest: &[u32], out: &mut [u32]) {
    let copies = nearest.iter().filter(|id| !neighbors.contains(id));
    out.iter_mut().zip(neighbors.iter().chain(copies)).for_each(|(out, &id)| *out = id);
}

/// Those copies count as being as far away as the last distinct row.
fn distinct_distances(CrowdedRow { distances, .. }: &CrowdedRow, _: &[f32], out: &mut [f32]) {
    out.fill(distances[distances.len() - 1]);
    out[..distances.len()].copy_from_slice(distances);
}

/// Keeps each row's own `k` edges, which come first.
fn without_reverse_edges(Csr { offsets, columns, values }: &Csr, k: usize) -> Csr {
    let own = || offsets[..offsets.len() - 1].iter().flat_map(|&first| first as usize..first as usize + k);
    Csr {
        offsets: (0..offsets.len()).map(|row| (row * k) as i64).collect(),
        columns: own().map(|entry| columns[entry]).collect(),
        values: own().map(|entry| values[entry]).collect(),
    }
}

/// Solves one distribution over neighbours and centers. Returns rows that begin with the neighbours' probabilities, and
/// half of the centers'.
fn solve_jointly(
    distances: &Matrix<f32>,
    center_distances: &Matrix<f32>,
    solve: impl Fn(&[f32], usize) -> Result<Vec<f32>>,
) -> Result<(Matrix<f32>, Vec<f32>)> {
    let (rows, k, centers_each) = (distances.rows(), distances.width(), center_distances.width());
    // Where each of a row's centers stands once they are merged into its neighbours, nearest first.
    let places = |row: usize| {
        let nearer = move |&distance: &f32| distances.row(row).partition_point(|&other| other < distance);
        center_distances.row(row).iter().map(nearer).zip(0..).map(|(neighbors, centers)| neighbors + centers)
    };
    let mut merged: Vec<f32> = zeroed(rows * (k + centers_each));
    merged.par_chunks_mut(k + centers_each).enumerate().for_each(|(row, merged)| {
        merged[..k].copy_from_slice(distances.row(row));
        for (place, &distance) in places(row).zip(center_distances.row(row)) {
            merged.copy_within(place..k + centers_each - 1, place + 1);
            merged[place] = distance;
        }
    });
    let mut solved = solve(&merged, k + centers_each)?;

    let mut center_weights = zeroed(rows * centers_each);
    solved.par_chunks_mut(k + centers_each).zip(center_weights.par_chunks_mut(centers_each)).enumerate().for_each(
        |(row, (solved, weights))| {
            for ((taken, place), weight) in places(row).enumerate().zip(weights) {
                *weight = 0.5 * solved[place - taken];
                solved.copy_within(place - taken + 1.., place - taken);
            }
        },
    );
    Ok((Matrix::new(solved, k + centers_each), center_weights))
}
