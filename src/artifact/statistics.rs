//! The figures that tell whether an artifact is sound.

use rayon::prelude::*;
use serde_json::{Map, Value, json};

use super::{AXES, Artifact, Extent, Graph};
use crate::{matrix::Matrix, quantile::quantiles};

impl Artifact {
    /// The few figures that a run's summary shows. They cost next to nothing to find.
    pub fn headline(&self) -> Map<String, Value> {
        match self {
            Self::Graph(graph @ Graph { search, .. }) => {
                let figures = [
                    ("recall", search.recall.into()),
                    ("probes", search.probes.into()),
                    ("lists", search.lists.into()),
                ];
                let copies = Some(copies(graph)).filter(|&copies| copies > 0).map(|copies| ("copies", copies.into()));
                figures.into_iter().chain(copies).map(|(name, figure)| (name.into(), figure)).collect()
            }
            _ => Map::new(),
        }
    }

    pub fn statistics(&self, extent: Extent) -> Value {
        let cluster_sizes =
            |centers: &[u32], width: usize| spread(tally(centers.iter().step_by(width), extent.centers));
        match self {
            Self::Preparation(preparation) => json!({
                "components": preparation.components(),
                "means": spread(preparation.means.iter().map(|&mean| mean as f32).collect()),
                "factors": spread(preparation.factors.iter().map(|&factor| factor as f32).collect()),
            }),
            Self::Centers(centers) => {
                let sizes = centers.shares.iter().map(|share| (share * extent.input.rows as f32).round());
                let mut figures = json!({ "metric": centers.space.metric, "cluster_sizes": spread(sizes.collect()) });
                if let Some(codebook) = &centers.codebook {
                    let words = codebook.words.len() / centers.vectors.width();
                    figures["codebook"] = json!({ "subspaces": codebook.subspaces, "words": words });
                }
                figures
            }
            Self::Graph(graph) => json!({
                "recall": graph.search.recall,
                "probes": graph.search.probes,
                "lists": graph.search.lists,
                "nearest_distances": spread(graph.distances.column(0)),
                "farthest_distances": spread(graph.distances.column(graph.distances.width() - 1)),
                "in_degrees": spread(tally(graph.neighbors.values().iter(), extent.input.rows)),
                "cluster_sizes": cluster_sizes(graph.centers.values(), graph.centers.width()),
            }),
            Self::Weights(weights) => {
                let rows =
                    || weights.offsets.par_windows(2).map(|ends| &weights.weights[ends[0] as usize..ends[1] as usize]);
                json!({
                    "edges": weights.neighbors.len(),
                    "degrees": spread(rows().map(|row| row.len() as f32).collect()),
                    "row_sums": spread(rows().map(|row| row.iter().sum()).collect()),
                })
            }
            Self::Anchors(anchors) => coordinates(&anchors.positions),
            Self::Map(map) => {
                let mut figures = coordinates(&map.positions);
                figures["cluster_sizes"] = cluster_sizes(&map.centers, 1);
                if !map.snapshots.is_empty() {
                    figures["snapshots"] = map.snapshots.len().into();
                }
                figures
            }
        }
    }
}

/// How many rows repeat an earlier one, as far as the metric can tell. Of equally near rows the first is listed first, so
/// only a row that is itself the first of its copies has a later one as its nearest.
fn copies(Graph { neighbors, distances, .. }: &Graph) -> usize {
    let is_copy = |&row: &usize| distances.row(row)[0] == 0.0 && (neighbors.row(row)[0] as usize) < row;
    (0..neighbors.rows()).into_par_iter().with_min_len(1 << 14).filter(is_copy).count()
}

fn coordinates(positions: &Matrix<f32>) -> Value {
    AXES.into_iter().zip(0..positions.width()).map(|(name, axis)| (name, spread(positions.column(axis)))).collect()
}

/// How often each of `count` ids occurs.
fn tally<'a>(ids: impl Iterator<Item = &'a u32>, count: usize) -> Vec<f32> {
    let mut tally = vec![0_u32; count];
    ids.for_each(|&id| tally[id as usize] += 1);
    tally.into_iter().map(|times| times as f32).collect()
}

fn spread(values: Vec<f32>) -> Value {
    let figures = |[min, median, p99, max]: [f32; 4]| json!({ "min": min, "median": median, "p99": p99, "max": max });
    quantiles(values, [0.0, 0.5, 0.99, 1.0]).map_or(Value::Null, figures)
}
