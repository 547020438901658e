//! t-SNE's gradient descent, which `project` runs on the centers and `layout` on the points.

mod center_attraction;
mod center_edges;
mod clusters;
mod descent;
mod grid;
pub mod initialization;
mod order;
mod schedule;
mod settings;
mod snapshots;
mod stress;
mod stretch;

#[cfg(test)]
pub use self::schedule::phase;
pub use self::{
    center_edges::center_edges,
    clusters::Clusters,
    descent::Descent,
    grid::{GridPlanner, Precision, grid_bytes},
    order::Order,
    settings::{LayoutParameters, LayoutSettings, Optimizer, Repulsion, RepulsionMethod, Start},
};
