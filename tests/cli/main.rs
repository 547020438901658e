//! The real binary, driven as a user would. One program, so that it links once.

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
