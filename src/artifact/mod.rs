//! The tables that the stages exchange, and their files.
//!
//! A new kind of artifact needs its struct in `tables`, its columns in `layouts`, a line in the list
//! in `kinds`, and its figures in `statistics`.

mod columns;
mod file;
mod kinds;
mod layouts;
mod meta;
mod provenance;
mod snapshots;
mod statistics;
mod tables;
#[cfg(test)]
mod tests;

pub use columns::{AXES, axes};
pub use file::{Decoded, Encoded, decode, read, read_if_artifact};
pub use kinds::{Artifact, Kind, Table};
pub use meta::{Extent, Meta, Shard, VECTORS};
pub use provenance::{PROVENANCE_KEY, Provenance};
pub use snapshots::FORCES;
pub use tables::*;
