//! The fitted preparation of the input: arcsinh, standardizing and PCA.

use arrow_array::ArrayRef;
use serde_json::{Value, json};

use super::{
    columns::{ColumnReader, Extent, fixed_lists, plain},
    statistics::spread,
    tabular::Tabular,
};
use crate::matrix::Matrix;

/// The transform that is applied to a row before it is compared. Each value becomes (arcsinh(value / cofactor) − mean)
/// × factor, and the row is then multiplied by the loadings.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default)]
pub struct Preparation {
    /// This is 0 for no arcsinh.
    pub cofactor: f64,
    pub means: Vec<f64>,
    pub factors: Vec<f64>,
    /// This is the PCA matrix, with a row for each input column and a column for each component. It is empty without
    /// PCA.
    pub loadings: Vec<f64>,
}

impl Preparation {
    pub fn components(&self) -> usize {
        self.loadings.len() / self.means.len().max(1)
    }
}

impl Tabular for Preparation {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        let mut columns =
            vec![("mean", plain(&self.means.clone().into())), ("factor", plain(&self.factors.clone().into()))];
        if self.components() > 0 {
            columns.push(("loadings", fixed_lists(&Matrix::new(self.loadings.clone(), self.components()))));
        }
        columns
    }

    fn details(&self) -> Value {
        json!({ "cofactor": self.cofactor })
    }

    fn read(file: &ColumnReader) -> Result<Self, String> {
        file.expect_rows(file.extent.input.dimension)?;
        let loadings = file.table.column_by_name("loadings").map(|_| file.fixed_lists("loadings", f64::is_finite));
        Ok(Self {
            cofactor: file.details["cofactor"].as_f64().ok_or("its metadata has no cofactor")?,
            means: file.plain("mean", f64::is_finite)?.to_vec(),
            factors: file.plain("factor", f64::is_finite)?.to_vec(),
            loadings: loadings.transpose()?.map_or(Vec::new(), |loadings| loadings.values().to_vec()),
        })
    }

    fn statistics(&self, _: Extent) -> Value {
        json!({
            "components": self.components(),
            "means": spread(self.means.iter().map(|&mean| mean as f32).collect()),
            "factors": spread(self.factors.iter().map(|&factor| factor as f32).collect()),
        })
    }
}
