//! The real binary, driven as a user would. One program, so that it links once.

mod common;

mod atsne;
mod caching;
mod export;
mod given;
mod inspection;
mod joins;
mod limits;
mod nesting;
mod ownership;
mod pictures;
mod pipeline_file;
mod preparation;
mod provenance;
mod refusals;
mod released;
mod resume;
mod snapshots;
mod stages;
mod survival;
mod upkeep;
mod uses;
