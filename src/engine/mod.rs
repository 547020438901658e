//! The engine: it resolves settings into a plan, and runs the stages that a cache lacks.

mod cache;
mod devices;
mod finished_map;
mod inputs;
mod observer;
mod plan;
mod report;
mod resources;
mod run;
mod watch;

pub use self::{
    cache::{Cache, FileCache, Lineage, StageState, StoreCache, StoreRun, write_artifact},
    devices::DeviceChoice,
    inputs::{Held, Inputs},
    observer::Observer,
    plan::{Plan, Targets},
    report::StageReport,
    resources::{Allotment, Engine, EngineOptions},
};
