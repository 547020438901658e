//! The two terms of t-SNE's gradient, attraction and repulsion, and the step that they lead to.
//!
//! The similarity of two points on the map is the Student-t kernel q = u^dof, where u = 1 / (1 + |y_i − y_j|² / dof).
//! t-SNE proper has one degree of freedom.

mod edges;
mod grid;
mod operations;
mod points;
mod sampling;
mod step;

pub use self::{
    edges::{CenterWeight, CenterWeights, Edges, Packet, RenumberedCsr, edges_bytes},
    grid::{Blur, Grid, TAPS},
    operations::{ClusterGradient, Forces, RepulsionPlan, StressGradients},
    points::{Points, points_bytes, position_width},
    sampling::{MiniBatch, NegativeSample},
    step::{Bounds, Step, Stretch},
};
