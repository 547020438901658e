//! The artifacts as the stages see them: host buffers, with no files or hashes.

use arrow_buffer::ScalarBuffer;
use serde::{Deserialize, Serialize};

use crate::{matrix::Matrix, settings::Metric};

/// What is done to a row before it is compared: (arcsinh(value / cofactor) − mean) × factor, column by column,
/// and then the product with the loadings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preparation {
    /// 0 for no arcsinh.
    pub cofactor: f64,
    pub means: Vec<f64>,
    pub factors: Vec<f64>,
    /// For each column, its part in each principal component. Empty if none are taken.
    pub loadings: Vec<f64>,
}

impl Preparation {
    pub fn components(&self) -> usize {
        self.loadings.len() / self.means.len().max(1)
    }
}

/// How an input row becomes the vector that qvis computes with: prepared, changed as the metric asks,
/// less `offset`, over `scale`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Space {
    pub metric: Metric,
    pub preparation: Option<Preparation>,
    /// The length of the longest row, for the inner product; else 0.
    pub longest: f64,
    pub offset: Vec<f64>,
    pub scale: f64,
}

/// The k-means centers, which are both the search's lists and the map's anchors.
#[derive(Clone, Debug, PartialEq)]
pub struct Centers {
    /// One row per center, in `space`.
    pub vectors: Matrix<f32>,
    /// Each center's share of the training sample.
    pub shares: ScalarBuffer<f32>,
    /// The mean d² of those rows from the center that gathered them, in `space`.
    pub variances: ScalarBuffer<f32>,
    pub space: Space,
    pub codebook: Option<Codebook>,
}

/// A product quantiser for the rows' residuals from their centers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Codebook {
    /// How many equal runs the coordinates are cut into. A row's code has a byte for each.
    pub subspaces: usize,
    /// Up to 256 rows, as long as the centers'. Each subspace's words are its part of these.
    pub words: Vec<f32>,
}

/// Each point's nearest points and centers, nearest first, with distances in the input's units.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    pub neighbors: Matrix<u32>,
    pub distances: Matrix<f32>,
    pub centers: Matrix<u32>,
    pub center_distances: Matrix<f32>,
    pub search: Search,
}

/// What the neighbour search did. Every shard of one graph has the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub metric: Metric,
    /// How many lists there are, which is the number of centers.
    pub lists: usize,
    /// How many of them each point searched.
    pub probes: usize,
    /// The share of true neighbours found, on a sample.
    pub recall: f64,
}

/// The symmetric t-SNE affinities as compressed sparse rows, and each point's ties to its centers.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    /// Row `i` has the edges `offsets[i]..offsets[i + 1]`.
    pub offsets: ScalarBuffer<i64>,
    pub neighbors: ScalarBuffer<u32>,
    pub weights: ScalarBuffer<f32>,
    /// Nearest first.
    pub centers: Matrix<u32>,
    /// Each row sums to 1.
    pub center_weights: Matrix<f32>,
}

/// The centers' places on the map.
#[derive(Clone, Debug, PartialEq)]
pub struct Anchors {
    /// Two or three columns.
    pub positions: Matrix<f32>,
    pub shares: ScalarBuffer<f32>,
    pub variances: ScalarBuffer<f32>,
    /// The centers' vectors.
    pub vectors: Matrix<f32>,
    /// By which t-SNE's own positions were multiplied, to give them their scale.
    pub factor: f32,
}

/// The points' places on the map.
#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    /// Two or three columns.
    pub positions: Matrix<f32>,
    /// Each point's nearest center.
    pub centers: ScalarBuffer<u32>,
    /// The map on its way, if the layout was asked for that.
    pub snapshots: Vec<Snapshot>,
}

/// The points before one iteration, or after the last.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub iteration: usize,
    pub positions: Matrix<f32>,
    /// The attraction and the repulsion, each pointing the way that it moves the point.
    pub forces: Option<[Matrix<f32>; 2]>,
}
