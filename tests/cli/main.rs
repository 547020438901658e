//! These tests drive the real binary as a user would. They are one program, so that they are linked only once.

mod common;

mod atsne;
mod caching;
mod export;
mod finished_maps;
mod help;
mod inspection;
mod joins;
mod library;
mod limits;
mod maintenance;
mod nesting;
mod ownership;
mod pictures;
mod pipeline_file;
mod precomputed;
mod preparation;
mod provenance;
mod refusals;
mod released;
mod resume;
mod snapshots;
mod stages;
mod survival;
