//! A map's scores.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    columns::{ColumnReader, Extent, plain},
    tabular::{Figures, Tabular},
};
use crate::Metric;

/// The result of `evaluate`, which says what was scored and gives each score's name and value.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    pub metric: Metric,
    /// The map has `rows` points, of which `sample` were scored.
    pub rows: usize,
    pub sample: usize,
    /// A run's summary shows only the scores for this number of neighbours.
    pub main_k: usize,
    pub values: Vec<(String, f64)>,
}

impl Scores {
    /// Returns the scores and what they were measured on as one table, as `scores.json` holds it.
    pub fn report(&self) -> Figures {
        let about = [("rows", json!(self.rows)), ("sample", json!(self.sample)), ("metric", json!(self.metric))];
        // Six decimals are enough, since the sampling error is far larger.
        let values = self.values.iter().map(|(name, value)| (name.clone(), json!((value * 1e6).round() / 1e6)));
        about.into_iter().map(|(name, value)| (name.into(), value)).chain(values).collect()
    }
}

impl Tabular for Scores {
    fn columns(&self) -> Vec<(&'static str, ArrayRef)> {
        let (names, values): (Vec<_>, Vec<_>) = self.values.iter().cloned().unzip();
        vec![("score", Arc::new(StringArray::from(names))), ("value", plain(&values.into()))]
    }

    fn details(&self) -> Value {
        json!({ "metric": self.metric, "sample": self.sample, "main_k": self.main_k })
    }

    fn read(file: &ColumnReader) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct ScoreDetails {
            metric: Metric,
            sample: usize,
            main_k: usize,
        }
        let ScoreDetails { metric, sample, main_k } = file.parse_details()?;
        let values = file.text("score")?.into_iter().zip(file.plain("value", f64::is_finite)?.to_vec()).collect();
        Ok(Self { metric, rows: file.points, sample, main_k, values })
    }

    fn headline(&self) -> Figures {
        let k = self.main_k;
        let mut report = self.report();
        let main = [format!("nn{k}"), format!("trust{k}"), format!("acc{k}"), "global".into()];
        report.retain(|name, _| main.contains(name));
        report
    }

    fn statistics(&self, _: Extent) -> Value {
        self.report().into()
    }
}
