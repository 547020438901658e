//! The settings of how input rows are compared.

use serde::Serialize;

use crate::{metric::Metric, schema::table};

table! {
    /// The vectors, and how they are compared.
    InputSettings {
        /// How distance is measured. Default: euclidean, unless the file declares another.
        metric: Metric, as Common;
        /// Takes arcsinh(value / cofactor) first, with this cofactor. 5 is usual for mass cytometry and 150 for
        /// flow cytometry, and 0 turns it off.
        arcsinh: f64 = 0.0, in 0..;
        /// Gives each column mean 0 and variance 1, which suits columns in different units.
        standardize: bool = false, as Common;
        /// Keeps only this many principal components, which removes noise and speeds up the search. 0 keeps the columns
        /// as they are.
        pca: usize = 0, in 0..=2048, as Common;
    }
}

/// What is done to rows before the metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PrepareParameters {
    #[serde(rename = "arcsinh", skip_serializing_if = "Option::is_none")]
    pub cofactor: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub standardize: bool,
    #[serde(rename = "pca", skip_serializing_if = "Option::is_none")]
    pub components: Option<usize>,
}

/// All that decides the distance between two rows.
#[derive(Clone, Debug, Default, Serialize)]
pub struct SpaceParameters {
    pub metric: Metric,
    #[serde(flatten)]
    pub preparation: PrepareParameters,
}
