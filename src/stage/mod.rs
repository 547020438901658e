//! The algorithms. Each stage describes itself beside its algorithm, is written once against
//! [`Device`](crate::device::Device), and knows nothing of files.
//!
//! ```text
//! vectors ─► prepare ─► quantize ─► graph ─► weights ─► layout ─► evaluate
//!                           └─────► project ────────────┘
//! ```

mod codebook;
mod context;
mod description;
mod evaluate;
mod graph;
mod layout;
mod linear;
mod list;
mod memory;
mod operands;
mod pca;
mod place;
mod prepare;
mod project;
mod quantize;
mod rows;
mod setup;
mod space;
#[cfg(test)]
mod tests;
mod tsne;
mod weights;

pub use self::{
    context::{Context, Monitor},
    description::{Description, Task},
    memory::Need,
    operands::{Operands, PrecomputedNeighbors, UserInput},
    place::{Atlas, PlaceParameters, Placer},
    setup::Setup,
};

// Each stage comes after those whose artifacts it reads.
list::stages! {
    input: prepare::{InputSettings, PrepareParameters};
    quantize: quantize::{QuantizeSettings, QuantizeParameters};
    graph: graph::{GraphSettings, GraphParameters}, Index;
    weights: weights::{WeightsSettings, WeightsParameters};
    project: project::{ProjectSettings, ProjectParameters}, AnchorStart;
    layout: tsne::{LayoutSettings, LayoutParameters}, Optimizer, RepulsionMethod, Start;
    evaluate: evaluate::{EvaluateSettings, EvaluateParameters};
}
