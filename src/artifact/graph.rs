//! The kNN graph.

use arrow_array::ArrayRef;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Extent, Figures, Tabular,
    columns::{ColumnReader, below, fixed_lists, require},
    statistics::{spread, tally},
};
use crate::{Metric, matrix::Matrix};

/// Each point's nearest points and centers, nearest first, with distances in the input's units.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    pub neighbors: Matrix<u32>,
    pub distances: Matrix<f32>,
    pub centers: Matrix<u32>,
    pub center_distances: Matrix<f32>,
    pub search: SearchSummary,
}

/// What the neighbour search did. Every shard of one graph has the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchSummary {
    pub metric: Metric,
    /// How many lists there are, which is the number of centers.
    pub lists: usize,
    /// How many of them each point searched.
    pub probes: usize,
    /// The share of true neighbours found, on a sample.
    pub recall: f64,
}

impl Tabular for Graph {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        vec![
            ("neighbors", fixed_lists(&self.neighbors)),
            ("distances", fixed_lists(&self.distances)),
            ("centers", fixed_lists(&self.centers)),
            ("center_distances", fixed_lists(&self.center_distances)),
        ]
    }

    fn details(&self) -> Value {
        crate::recipe::json(&self.search)
    }

    fn read(file: &ColumnReader) -> Result<Self, String> {
        file.expect_rows(file.points)?;
        let graph = Self {
            neighbors: file.fixed_lists("neighbors", below(file.extent.input.rows))?,
            distances: file.fixed_lists("distances", is_distance)?,
            centers: file.fixed_lists("centers", below(file.extent.centers))?,
            center_distances: file.fixed_lists("center_distances", is_distance)?,
            search: file.parse_details()?,
        };
        require(graph.neighbors.width() == graph.distances.width(), "its neighbours and distances do not pair up")?;
        require(graph.centers.width() == graph.center_distances.width(), "its centers and distances do not pair up")?;
        Ok(graph)
    }

    fn headline(&self) -> Figures {
        let SearchSummary { recall, probes, lists, .. } = self.search;
        let figures = [("recall", recall.into()), ("probes", probes.into()), ("lists", lists.into())];
        let copies = Some(self.copies()).filter(|&copies| copies > 0).map(|copies| ("copies", copies.into()));
        figures.into_iter().chain(copies).map(|(name, figure)| (name.into(), figure)).collect()
    }

    fn statistics(&self, extent: Extent) -> Value {
        json!({
        "recall": self.search.recall,
        "probes": self.search.probes,
        "lists": self.search.lists,
        "nearest_distances": spread(self.distances.column(0)),
        "farthest_distances": spread(self.distances.column(self.distances.width() - 1)),
        "in_degrees": spread(tally(self.neighbors.values(), extent.input.rows)),
        "cluster_sizes": spread(tally(&self.centers.column(0), extent.centers)),
        })
    }
}

impl Graph {
    /// Counts the rows that repeat an earlier one, as far as the metric can tell. Of equally near rows the first is
    /// listed first, so only a row that is itself the first of its copies has a later one as its nearest.
    fn copies(&self) -> usize {
        let is_copy = |&row: &usize| self.distances.row(row)[0] == 0.0 && (self.neighbors.row(row)[0] as usize) < row;
        (0..self.neighbors.rows()).into_par_iter().with_min_len(1 << 14).filter(is_copy).count()
    }
}

/// A distance between finite rows may still be too large for an f32.
fn is_distance(value: f32) -> bool {
    !value.is_nan()
}
