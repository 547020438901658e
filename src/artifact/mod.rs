//! The tables that the stages exchange, and their files. Each kind has a file here, and a line in `kinds.rs`.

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

pub use self::{
    ancestry::{check_ancestry, read_whole},
    anchors::Anchors,
    centers::{Centers, Codebook, Space},
    columns::{AXES, axes},
    file::{Decoded, Encoded, decode, read, read_if_artifact},
    graph::{Graph, SearchSummary},
    kinds::{Artifact, ArtifactType, Kind},
    map::{FORCES, Map, Snapshot},
    meta::{Meta, Shard, VECTORS},
    preparation::Preparation,
    provenance::{PROVENANCE_KEY, Provenance},
    scores::Scores,
    tabular::Figures,
    weights::Weights,
};
