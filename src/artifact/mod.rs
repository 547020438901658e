//! The tables that the stages exchange, and their files. Each kind has a file here, and a line in the list below.

mod ancestry;
mod anchors;
mod centers;
mod columns;
mod file;
mod graph;
mod kinds;
mod map;
mod meta;
mod preparation;
mod provenance;
mod scores;
mod statistics;
mod tabular;
#[cfg(test)]
mod tests;
mod weights;

use self::tabular::Tabular;
pub use self::{
    ancestry::{check_ancestry, read_unsharded},
    columns::{AXES, Extent, axes},
    file::{Decoded, Encoded, decode, read, read_if_artifact},
    meta::{Meta, Shard, VECTORS},
    provenance::{PROVENANCE_KEY, Provenance},
    tabular::Figures,
};

kinds::artifacts! {
    preparation::Preparation: "preparation", "arrow";
    centers::Centers: "centers", "arrow";
    graph::Graph: "graph", "arrow";
    weights::Weights: "weights", "arrow";
    anchors::Anchors: "anchors", "parquet";
    map::Map: "map", "parquet";
    scores::Scores: "scores", "arrow";
}
