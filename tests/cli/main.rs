//! The real binary, driven as a user would. One program, so that it links once.

mod common;

mod atsne;
mod caching;
mod export;
mod given;
mod inspection;
mod nesting;
mod pictures;
mod pipeline_file;
mod preparation;
mod refusals;
mod released;
mod resume;
mod snapshots;
mod stages;
mod survival;
mod upkeep;
mod uses;
