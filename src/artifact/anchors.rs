//! The anchors, which are the centers' places on the map.

use arrow_array::ArrayRef;
use arrow_buffer::ScalarBuffer;
use serde_json::{Value, json};

use super::{
    Extent, Tabular, axes,
    columns::{ColumnReader, fixed_lists, is_weight, plain},
    statistics::spread_by_axis,
};
use crate::matrix::Matrix;

/// The centers' places on the map.
#[derive(Clone, Debug, PartialEq)]
pub struct Anchors {
    /// Two or three columns.
    pub positions: Matrix<f32>,
    pub shares: ScalarBuffer<f32>,
    pub variances: ScalarBuffer<f32>,
    /// The centers' vectors.
    pub vectors: Matrix<f32>,
    /// t-SNE's own positions were multiplied by this, to give them their scale.
    pub factor: f32,
}

impl Tabular for Anchors {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        [
            axes(&self.positions),
            vec![
                ("share", plain(&self.shares)),
                ("variance", plain(&self.variances)),
                ("vector", fixed_lists(&self.vectors)),
            ],
        ]
        .concat()
    }

    fn details(&self) -> Value {
        json!({ "factor": self.factor })
    }

    fn read(file: &ColumnReader) -> Result<Self, String> {
        file.expect_rows(file.extent.centers)?;
        let (shares, vectors) = (file.plain("share", is_weight)?, file.fixed_lists("vector", f32::is_finite)?);
        let factor = file.details["factor"].as_f64().ok_or("its metadata has no factor")? as f32;
        Ok(Self { positions: file.axes()?, shares, variances: file.plain("variance", is_weight)?, vectors, factor })
    }

    fn statistics(&self, _: Extent) -> Value {
        spread_by_axis(&self.positions)
    }
}
