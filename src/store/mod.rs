//! The content-addressed store, which keeps artifacts under their hashes, and records which recipe made each.
//!
//! Every file is published by a rename and checked when it is read, so whatever is missing or damaged is a cache miss.
//! Results never depend on a lock: locks only stop `gc` from undoing a running job's work.

mod checkpoint;
mod directory;
mod gc;
mod lease;
mod records;
mod verify;

pub use self::{
    checkpoint::Checkpoint,
    directory::Store,
    gc::GcPolicy,
    lease::Lease,
    records::{Record, Run, WrittenResult},
};
