//! The five algorithms, each written once against [`Device`](crate::device::Device). They know nothing of files.

mod codebook;
mod evaluate;
mod graph;
mod layout;
mod linear;
mod memory;
mod place;
mod prepare;
mod principal;
mod project;
mod quantize;
mod source;
mod space;
#[cfg(test)]
mod tests;
mod weights;

use std::ops::Range;

use arrow_buffer::Buffer;
pub use evaluate::{Subject, need as scoring_need};
pub use graph::Given;
pub use memory::{Need, need, quantize as quantize_need};
pub use place::{Atlas, need as placing_need};
use serde::{Deserialize, Serialize};

use crate::{
    artifact::{Anchors, Centers, Graph, Map, Preparation, Weights},
    device::{Backend, on_device},
    error::Result,
    input::Vectors,
    matrix::Matrix,
    settings::{
        EvaluateSettings, GraphSettings, LayoutSettings, PlaceSettings, PrepareSettings, ProjectSettings,
        QuantizeSettings, WeightsSettings,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Prepare,
    Quantize,
    Graph,
    Weights,
    Project,
    Layout,
}

impl Stage {
    pub fn name(self) -> &'static str {
        ["prepare", "quantize", "graph", "weights", "project", "layout"][self as usize]
    }

    /// Part of the stage's recipe. It rises with each release that changes the stage's results.
    pub fn version(self) -> u32 {
        [1, 1, 1, 1, 1, 1][self as usize]
    }
}

/// Where a stage runs, and who watches. None of it changes the result, but for the kind of backend.
pub struct Context<'a> {
    pub backend: &'a Backend,
    pub monitor: &'a dyn Monitor,
    /// The host memory that the run may use, in bytes.
    pub memory: usize,
}

/// Shows a stage's progress and keeps its checkpoints.
pub trait Monitor: Sync {
    fn advance(&self, _done: usize, _total: usize) {}

    /// A line for the user.
    fn note(&self, _message: &str) {}

    /// Asked at each point that the stage could resume from.
    fn checkpoint_due(&self) -> bool {
        false
    }

    /// Keeps the stage's whole state. An error stops the stage.
    fn save(&self, _parts: &[&[u8]]) -> Result<()> {
        Ok(())
    }

    /// The parts last saved for this recipe and kind of device, each aligned to 8 bytes.
    fn restore(&self) -> Option<Vec<Buffer>> {
        None
    }
}

/// Watches nothing.
impl Monitor for () {}

/// On the host, whatever the backend.
pub fn prepare(vectors: &Vectors, settings: &PrepareSettings) -> Preparation {
    prepare::run(vectors, settings)
}

pub fn quantize(
    context: &Context,
    vectors: &Vectors,
    preparation: Option<&Preparation>,
    settings: &QuantizeSettings,
) -> Result<Centers> {
    on_device!(context, |device| quantize::run(device, context, vectors, preparation, settings))
}

/// The given `rows` of the graph, which are the same whichever other rows are asked for with them.
pub fn graph(
    context: &Context,
    vectors: &Vectors,
    centers: &Centers,
    settings: &GraphSettings,
    rows: Range<usize>,
) -> Result<Graph> {
    on_device!(context, |device| graph::run(device, context, vectors, centers, settings, rows))
}

/// As [`graph`], from neighbours that another program found.
pub fn adopt(
    context: &Context,
    vectors: &Vectors,
    centers: &Centers,
    given: &Given,
    settings: &GraphSettings,
    rows: Range<usize>,
) -> Result<Graph> {
    on_device!(context, |device| graph::adopt(device, context, vectors, centers, given, settings, rows))
}

pub fn weights(context: &Context, graph: &Graph, settings: &WeightsSettings) -> Result<Weights> {
    on_device!(context, |device| weights::run(device, context, graph, settings))
}

pub fn project(context: &Context, centers: &Centers, settings: &ProjectSettings) -> Result<Anchors> {
    on_device!(context, |device| project::run(device, context.monitor, centers, settings))
}

/// `start` holds the coordinates to start from, if the user gave any.
pub fn layout(
    context: &Context,
    weights: &Weights,
    anchors: &Anchors,
    start: Option<&Matrix<f32>>,
    settings: &LayoutSettings,
) -> Result<Map> {
    on_device!(context, |device| layout::run(device, context, (weights, anchors), start, settings))
}

pub fn evaluate(context: &Context, subject: &Subject, settings: &EvaluateSettings) -> Result<evaluate::Scores> {
    on_device!(context, |device| evaluate::run(device, context, subject, settings))
}

/// The places of the `new` rows alone.
pub fn place(context: &Context, atlas: &Atlas, new: &Vectors, settings: &PlaceSettings) -> Result<Map> {
    on_device!(context, |device| place::run(device, context, atlas, new, settings))
}
