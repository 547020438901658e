//! Where artifacts are kept between runs: nowhere, in the store, or in files that the user names.

mod files;
mod interface;
mod lineage;
mod store;
mod write_behind;

pub use self::{
    files::{FileCache, write_artifact},
    interface::{Cache, Checkpoints, Computed},
    lineage::Lineage,
    store::{StageState, StoreCache, StoreRun},
};
