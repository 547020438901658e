//! Stage 4: t-SNE of the centers, whose places on the map are the anchors.

use serde::Serialize;

use super::{
    Context, Description, Need, Operands, Setup,
    description::Stage,
    memory::vector_bytes,
    pca,
    rows::unpadded,
    tables::{LayoutSettings, Optimizer},
    tsne::{
        Descent, center_edges,
        initialization::{jitter, standardize},
    },
    weights::{neighbors_for, perplexity_limit},
};
use crate::{
    artifact::{Anchors, Artifact, Centers, Kind},
    device::{Device, points_bytes, position_width},
    error::{Result, bad_setting},
    schema::{at_most, choices, table},
};

choices! {
    /// Where the anchors start.
    AnchorStart {
        /// At the centers' principal components, which keeps the large-scale arrangement.
        Principal,
        /// At random, as in the paper.
        Noise,
    }
}

table! {
    /// Places the centers on the map, by t-SNE from their principal components.
    ProjectSettings {
        /// The map's dimensions. Default: `layout.dimensions`, and else 2.
        dimensions: usize, in 2..=3, as Common;
        /// The effective number of neighbouring centers. Default: at most 50 and a quarter of the centers, and far
        /// fewer along a trajectory.
        perplexity: f64, in 1..=2000, as Common;
        /// How many steps of gradient descent to take.
        iterations: usize = 250, in 0..=1_000_000;
        /// The anchors' standard deviation. 0 leaves them as t-SNE places them.
        scale: f64 = 4.0, in 0..=1000;
        /// How many neighbours each center has. With all the others, the t-SNE is exact. Default: about 1.5 times the
        /// perplexity.
        k: usize, in 1..=4096;
        /// Where the anchors start.
        start_from: AnchorStart = AnchorStart::Principal, as Paper;
        /// How the gradient becomes a step.
        optimizer: Optimizer = Optimizer::Scaled, as Paper;
        /// The learning rate, as `layout.step`. Default: 1.6 for the scaled optimizer, and else 0.2.
        step: f64, in 0.0001..=1000.0;
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ProjectParameters {
    pub dimensions: usize,
    pub perplexity: f64,
    /// Whether the perplexity is lowered where centers have few close neighbours.
    pub narrows: bool,
    pub iterations: usize,
    pub scale: f64,
    pub k: usize,
    pub start_from: AnchorStart,
    pub optimizer: Optimizer,
    #[serde(rename = "step")]
    pub learning_rate: f64,
    pub seed: u64,
}

impl Stage for ProjectParameters {
    const DESCRIPTION: &Description = &Description {
        reads: &[Kind::Centers],
        command: Some("Stage 4: place the centers on the map, as anchors"),
        further_keys: &["seed", "layout.dimensions"],
        ..Description::new("project", 2, Kind::Anchors)
    };
    type Settings = ProjectSettings;

    fn resolve(settings: &ProjectSettings, setup: &mut Setup) -> Result<Self> {
        let centers = setup.centers;
        let perplexity = settings.perplexity.unwrap_or((centers as f64 / 4.0).clamp(1.0, 50.0));
        let k = at_most("project.k", settings.k, neighbors_for(perplexity, centers), centers - 1, "other centers")?;
        let most = perplexity_limit(k);
        if perplexity > most {
            return Err(bad_setting!(
                "project.perplexity",
                "is {perplexity}, but {k} neighbouring centers support at most {most}: lower it, or raise project.k or \
                 quantize.centers"
            ));
        }
        setup.dimensions = settings.dimensions.or(setup.wanted_dimensions).unwrap_or(2);
        Ok(Self {
            dimensions: setup.dimensions,
            perplexity,
            narrows: settings.perplexity.is_none(),
            iterations: settings.iterations(),
            scale: settings.scale(),
            k,
            start_from: settings.start_from(),
            optimizer: settings.optimizer(),
            learning_rate: settings.step.unwrap_or(settings.optimizer().usual_learning_rate()),
            seed: setup.seed,
        })
    }

    fn need(&self, setup: &Setup) -> Need {
        let (vectors, edges) = (setup.centers * vector_bytes(setup.shape), 2 * setup.centers * self.k);
        let buffers = vectors + 12 * edges + points_bytes(setup.centers, self.dimensions);
        Need {
            task: "project",
            host: 3 * vectors + 12 * edges,
            releasable: 0,
            buffers,
            batches: 0,
            remedy: "lower quantize.centers",
        }
    }

    fn run<D: Device>(&self, device: &D, context: &Context, operands: &mut Operands) -> Result<Artifact> {
        let Centers { vectors, shares, variances, .. } = operands.get::<Centers>().clone();
        let (count, dimensions, width) = (vectors.rows(), self.dimensions, position_width(self.dimensions));
        let descent = LayoutSettings {
            iterations: Some(self.iterations),
            optimizer: Some(self.optimizer),
            step: Some(self.learning_rate),
            anchor_carry: Some(0.0),
            separation: Some(0.0),
            tail: Some(1.0),
            ..LayoutSettings::default()
        };
        let parameters = &descent.resolve(count, dimensions, self.seed)?;
        let mut start = match self.start_from {
            AnchorStart::Principal => pca::components(&vectors, dimensions, width),
            AnchorStart::Noise => vec![0.0; count * width],
        };
        start.chunks_mut(width).enumerate().for_each(|(center, position)| jitter(parameters, center, position));
        let edges = center_edges(device, &vectors, self.k, self.perplexity, self.narrows)?;
        let (mut end, _) = Descent { device, parameters, edges, clusters: None }.run(start, context.monitor)?;
        let factor = if self.scale > 0.0 { standardize(&mut end, dimensions, self.scale) } else { 1.0 };
        Ok(Anchors { positions: unpadded(end, width, dimensions), shares, variances, vectors, factor }.into())
    }
}
