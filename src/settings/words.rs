//! The settings whose value is one of a few words.

use super::*;

/// How the distance between two rows is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The straight-line distance.
    #[default]
    Euclidean,
    /// One minus the cosine of the angle between the rows.
    Cosine,
    /// One minus Pearson's correlation of the rows.
    Correlation,
    /// The larger the inner product, the nearer.
    InnerProduct,
}

/// How neighbours are searched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Index {
    /// Search the lists of each point's nearest centers.
    Ivf,
    /// Compare every pair of points.
    Exact,
    /// As ivf, but over product-quantised rows, whose best candidates are ranked again from the input.
    /// It is slower; use it when the device's memory is far too small for the vectors.
    IvfPq,
}

/// Where the anchors start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AnchorStart {
    /// At the centers' principal components, which keeps the large-scale arrangement.
    Principal,
    /// At random, as in the paper.
    Noise,
}

/// Where the points start, before their noise is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// Among their centers' anchors, by weight.
    Anchors,
    /// At their nearest center's anchor, as in the paper.
    NearestAnchor,
    /// Among their centers' principal components, for a start that is linear in the input.
    Principal,
    /// All at the origin, so that the noise alone places them.
    Noise,
}

/// How the gradient becomes a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Optimizer {
    /// Momentum, with each point's step scaled by how stiffly it is held.
    Scaled,
    /// Momentum and a gain for each coordinate, as in classic t-SNE and the paper.
    Gains,
    /// Shuffled mini-batches at a falling rate, with neither.
    Sgd,
}

/// How the repulsion between all points is summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RepulsionMethod {
    /// On a grid, or over all pairs for small inputs.
    Field,
    /// From a fresh random sample for each point, as in the paper.
    Sampled,
    /// Not at all.
    Off,
}
