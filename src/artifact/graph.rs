//! The kNN graph.

use arrow_array::ArrayRef;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    columns::{ColumnReader, Extent, below, fixed_lists, require},
    statistics::{spread, tally},
    tabular::{Figures, Tabular},
};
use crate::{Metric, matrix::Matrix};

/// Lists each point's nearest neighbours and nearest centers, nearest first. The distances are in the input's units.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    pub neighbors: Matrix<u32>,
    pub distances: Matrix<f32>,
    pub centers: Matrix<u32>,
    pub center_distances: Matrix<f32>,
    pub search: SearchSummary,
}

/// Describes the search that found the neighbours. It is the same in every shard of one graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchSummary {
    pub metric: Metric,
    /// This is the number of inverted lists (faiss's nlist), which is the number of centers.
    pub lists: usize,
    /// Each point searched this many lists (faiss's nprobe).
    pub probes: usize,
    /// This is the fraction of the true neighbours that were found, as measured on a sample.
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
        let mut figures = Figures::new();
        figures.insert("recall".into(), recall.into());
        figures.insert("probes".into(), probes.into());
        figures.insert("lists".into(), lists.into());
        if let copies @ 1.. = self.copies() {
            figures.insert("copies".into(), copies.into());
        }
        figures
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
    /// Counts the rows that are at distance 0 from an earlier row. Ties go to the lower id, so every copy but the first
    /// has an earlier row as its nearest neighbour.
    fn copies(&self) -> usize {
        let is_copy = |&row: &usize| self.distances.row(row)[0] == 0.0 && (self.neighbors.row(row)[0] as usize) < row;
        (0..self.neighbors.rows()).into_par_iter().with_min_len(1 << 14).filter(is_copy).count()
    }
}

/// Accepts infinity, since a distance between finite rows may be too large for an f32.
fn is_distance(value: f32) -> bool {
    !value.is_nan()
}
