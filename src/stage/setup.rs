//! What the stages of one plan must agree on before any has run.

use super::{operands::Operands, prepare::SpaceParameters, tables::InputSettings};
use crate::{
    artifact::Artifact,
    error::{Error, Result},
    metric::Metric,
    vectors::Shape,
};

/// Each stage reads the sizes that earlier stages have fixed, and adds its own.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub shape: Shape,
    /// The metric that the input's file declares, which is then the default.
    pub declared_metric: Option<Metric>,
    /// Why the columns that qvis chose cannot be compared as they are, if they cannot.
    pub imbalance: Option<String>,
    /// How many precomputed neighbours the user gives for each row.
    pub precomputed_k: Option<usize>,
    /// The shape of the coordinates that the user gives to start from.
    pub start: Option<Shape>,
    /// Into how many shards the rows are divided, or 0 if they are not.
    pub shards: usize,

    pub(super) seed: u64,
    pub(super) space: SpaceParameters,
    pub(super) centers: usize,
    pub(super) code_bytes: usize,
    pub(super) k: usize,
    pub(super) nearest_centers: usize,
    pub(super) edges: usize,
    pub(super) dimensions: usize,

    /// These are what later stages' settings ask of earlier stages' defaults.
    pub(super) wants_codebook: bool,
    pub(super) wanted_k: Option<usize>,
    pub(super) wanted_dimensions: Option<usize>,
}

impl Setup {
    pub fn new(shape: Shape) -> Self {
        Self { shape, ..Self::default() }
    }

    /// Refuses to compare rows in which a few columns would drown the others.
    pub fn check_balance(&self, settings: &InputSettings) -> Result<()> {
        let is_rescaled = settings.standardize() || settings.arcsinh() > 0.0;
        self.imbalance.clone().filter(|_| !is_rescaled).map_or(Ok(()), |message| Err(Error::Invalid(message)))
    }

    /// Notes the sizes of the neighbours, the start and the artifacts that are at hand.
    pub fn adopt(&mut self, operands: &Operands) {
        if let Some(neighbors) = &operands.neighbors {
            self.precomputed_k = Some(neighbors.k());
        }
        if let Some(start) = &operands.start {
            self.start = Some(Shape { rows: start.rows(), dimension: start.width() });
        }
        for artifact in operands.artifacts.values() {
            match artifact {
                Artifact::Centers(centers) => {
                    self.declared_metric = Some(centers.space.metric);
                    self.centers = centers.vectors.rows();
                    self.code_bytes = centers.codebook.as_ref().map_or(0, |codebook| codebook.subspaces);
                }
                Artifact::Graph(graph) => {
                    (self.k, self.nearest_centers) = (graph.neighbors.width(), graph.centers.width())
                }
                Artifact::Weights(weights) => {
                    (self.edges, self.nearest_centers) = (weights.neighbors.len(), weights.centers.width());
                }
                Artifact::Anchors(anchors) => {
                    (self.centers, self.dimensions) = (anchors.vectors.rows(), anchors.positions.width());
                }
                Artifact::Map(map) => self.dimensions = map.positions.width(),
                _ => {}
            }
        }
    }
}
