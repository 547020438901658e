//! The real binary, driven as a user would. One program, so that it links once.

mod common;

mod caching;
mod export;
mod inspection;
mod pictures;
mod pipeline_file;
mod refusals;
mod resume;
mod snapshots;
mod stages;
mod survival;
mod upkeep;
