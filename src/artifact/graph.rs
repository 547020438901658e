//! The kNN graph.

use arrow_array::ArrayRef;
use arrow_buffer::OffsetBuffer;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    columns::{ColumnReader, Extent, ListColumn, below, fixed_lists, lists, require},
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
    /// The rows whose `neighbors` are crowded with copies, in ascending order.
    pub crowded: Vec<CrowdedRow>,
    pub search: SearchSummary,
}

/// A row's nearest neighbours among the rows that are not copies of earlier ones. There are at most k.
#[derive(Clone, Debug, PartialEq)]
pub struct CrowdedRow {
    /// In a shard, this counts from the shard's first row.
    pub row: usize,
    pub neighbors: Vec<u32>,
    pub distances: Vec<f32>,
}

/// Describes the search that found the neighbours. It is the same in every shard of one graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchSummary {
    pub metric: Metric,
    /// This is the number of inverted lists (faiss's nlist), which is the number of centers.
    pub lists: usize,
    /// Each point searched this many lists (faiss's nprobe).
    pub probes: usize,
    /// So many rounds of refinement followed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rounds: usize,
    /// This is the fraction of the true neighbours that were found, as measured on a sample.
    pub recall: f64,
}

impl Tabular for Graph {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        let mut columns = vec![
            ("neighbors", fixed_lists(&self.neighbors)),
            ("distances", fixed_lists(&self.distances)),
            ("centers", fixed_lists(&self.centers)),
            ("center_distances", fixed_lists(&self.center_distances)),
        ];
        if !self.crowded.is_empty() {
            let mut lengths = vec![0; self.neighbors.rows()];
            self.crowded.iter().for_each(|crowded| lengths[crowded.row] = crowded.neighbors.len());
            let offsets = OffsetBuffer::from_lengths(lengths);
            let neighbors = self.crowded.iter().flat_map(|crowded| crowded.neighbors.iter().copied()).collect();
            let distances = self.crowded.iter().flat_map(|crowded| crowded.distances.iter().copied()).collect();
            columns.push(("distinct_neighbors", lists(&offsets, &neighbors)));
            columns.push(("distinct_distances", lists(&offsets, &distances)));
        }
        columns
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
            crowded: if file.has("distinct_neighbors") { read_crowded(file)? } else { Vec::new() },
            search: file.parse_details()?,
        };
        require(graph.neighbors.width() == graph.distances.width(), "its neighbours and distances do not pair up")?;
        require(graph.centers.width() == graph.center_distances.width(), "its centers and distances do not pair up")?;
        let fits = |crowded: &CrowdedRow| crowded.neighbors.len() <= graph.neighbors.width();
        require(graph.crowded.iter().all(fits), "a row has more distinct neighbours than neighbours")?;
        Ok(graph)
    }

    fn headline(&self) -> Figures {
        let SearchSummary { recall, probes, lists, rounds, .. } = self.search;
        let mut figures = Figures::new();
        figures.insert("recall".into(), recall.into());
        figures.insert("probes".into(), probes.into());
        figures.insert("lists".into(), lists.into());
        if rounds > 0 {
            figures.insert("rounds".into(), rounds.into());
        }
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
            "rounds": self.search.rounds,
            "nearest_distances": spread(self.distances.column(0)),
            "farthest_distances": spread(self.distances.column(self.distances.width() - 1)),
            "in_degrees": spread(tally(self.neighbors.values(), extent.input.rows)),
            "cluster_sizes": spread(tally(&self.centers.column(0), extent.centers)),
        })
    }
}

impl Graph {
    /// Returns an earlier row that is at distance 0 from this one. Ties go to the lower id, so every copy but the first
    /// has one as its nearest neighbour. Under the inner product, a distance of 0 does not mean a copy.
    pub fn copy_of(&self, row: usize) -> Option<u32> {
        let nearest = self.neighbors.row(row)[0];
        let is_equal = self.distances.row(row)[0] == 0.0 && self.search.metric != Metric::InnerProduct;
        (is_equal && (nearest as usize) < row).then_some(nearest)
    }

    /// Counts the rows that are copies of earlier ones.
    pub fn copies(&self) -> usize {
        (0..self.neighbors.rows()).into_par_iter().with_min_len(1 << 14).filter_map(|row| self.copy_of(row)).count()
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

fn read_crowded(file: &ColumnReader) -> Result<Vec<CrowdedRow>, String> {
    let ListColumn { offsets, values: neighbors } = file.lists("distinct_neighbors", below(file.extent.input.rows))?;
    let distances = file.lists("distinct_distances", is_distance)?;
    require(offsets[..] == distances.offsets[..], "its distinct neighbours and their distances do not pair up")?;
    let entries = offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize).enumerate();
    let crowded = entries.filter(|(_, entries)| !entries.is_empty()).map(|(row, entries)| CrowdedRow {
        row,
        neighbors: neighbors[entries.clone()].into(),
        distances: distances.values[entries].into(),
    });
    Ok(crowded.collect())
}

/// Accepts infinity, since a distance between finite rows may be too large for an f32.
fn is_distance(value: f32) -> bool {
    !value.is_nan()
}
