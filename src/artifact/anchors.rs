//! The anchors, which are the k-means centers' positions on the map.

use arrow_array::ArrayRef;
use arrow_buffer::ScalarBuffer;
use serde_json::{Value, json};

use super::{
    columns::{ColumnReader, Extent, axes, fixed_lists, is_weight, plain},
    statistics::spread_by_axis,
    tabular::Tabular,
};
use crate::matrix::Matrix;

/// The result of `project`, which has a row for each center.
#[derive(Clone, Debug, PartialEq)]
pub struct Anchors {
    /// This has a column for each of the map's two or three axes.
    pub positions: Matrix<f32>,
    /// The shares, the variances and the vectors are copied from the [`Centers`](super::Centers).
    pub shares: ScalarBuffer<f32>,
    pub variances: ScalarBuffer<f32>,
    pub vectors: Matrix<f32>,
    /// The positions that t-SNE found were multiplied by this factor, to give them the scale that was asked for.
    pub factor: f32,
}

impl Tabular for Anchors {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        let mut columns = axes(&self.positions);
        columns.extend([
            ("share", plain(&self.shares)),
            ("variance", plain(&self.variances)),
            ("vector", fixed_lists(&self.vectors)),
        ]);
        columns
    }

    fn details(&self) -> Value {
        json!({ "factor": self.factor })
    }

    fn read(file: &ColumnReader) -> Result<Self, String> {
        file.expect_rows(file.extent.centers)?;
        let shares = file.plain("share", is_weight)?;
        let vectors = file.fixed_lists("vector", f32::is_finite)?;
        let factor = file.details["factor"].as_f64().ok_or("its metadata has no factor")? as f32;
        Ok(Self { positions: file.axes()?, shares, variances: file.plain("variance", is_weight)?, vectors, factor })
    }

    fn statistics(&self, _: Extent) -> Value {
        spread_by_axis(&self.positions)
    }
}
