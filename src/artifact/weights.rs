//! t-SNE's affinities.

use arrow_array::ArrayRef;
use arrow_buffer::{OffsetBuffer, ScalarBuffer};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::{
    columns::{ColumnReader, Extent, ListColumn, below, fixed_lists, is_weight, lists, plain, require},
    statistics::spread,
    tabular::Tabular,
};
use crate::matrix::Matrix;

/// The symmetric t-SNE affinities P as a CSR matrix, and each point's affinities to its nearest centers.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    /// Row `i` has the edges `offsets[i]..offsets[i + 1]`.
    pub offsets: ScalarBuffer<i64>,
    pub neighbors: ScalarBuffer<u32>,
    pub weights: ScalarBuffer<f32>,
    /// Each row lists the ids of a point's nearest centers, nearest first.
    pub centers: Matrix<u32>,
    /// Each row sums to 1, unless the weights were solved jointly with those of the neighbours.
    pub center_weights: Matrix<f32>,
    /// For each row, the first row that equals it. This is `None` if no row is a copy.
    pub originals: Option<ScalarBuffer<u32>>,
}

impl Tabular for Weights {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        let offsets = OffsetBuffer::new(self.offsets.clone());
        let mut columns = vec![
            ("neighbors", lists(&offsets, &self.neighbors)),
            ("weights", lists(&offsets, &self.weights)),
            ("centers", fixed_lists(&self.centers)),
            ("center_weights", fixed_lists(&self.center_weights)),
        ];
        columns.extend(self.originals.iter().map(|originals| ("original", plain(originals))));
        columns
    }

    fn read(file: &ColumnReader) -> Result<Self, String> {
        file.expect_rows(file.points)?;
        let ListColumn { offsets, values: neighbors } = file.lists("neighbors", below(file.extent.input.rows))?;
        let ListColumn { offsets: weight_offsets, values: weights } = file.lists("weights", is_weight)?;
        require(offsets[..] == weight_offsets[..], "its neighbours and weights do not pair up")?;
        let centers = file.fixed_lists("centers", below(file.extent.centers))?;
        let center_weights = file.fixed_lists("center_weights", is_weight)?;
        require(centers.width() == center_weights.width(), "its centers and their weights do not pair up")?;
        let originals = file.has("original").then(|| file.plain("original", below(file.points))).transpose()?;
        let are_whole = |originals: &ScalarBuffer<u32>| originals.par_iter().all(|&row| originals[row as usize] == row);
        require(originals.iter().all(are_whole), "a row's `original` is itself a copy")?;
        Ok(Self { offsets, neighbors, weights, centers, center_weights, originals })
    }

    fn statistics(&self, _: Extent) -> Value {
        let rows = || self.offsets.par_windows(2).map(|ends| &self.weights[ends[0] as usize..ends[1] as usize]);
        json!({
            "edges": self.neighbors.len(),
            "degrees": spread(rows().map(|row| row.len() as f32).collect()),
            "row_sums": spread(rows().map(|row| row.iter().sum()).collect()),
        })
    }
}
