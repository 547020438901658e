//! What each command does with the engine, from the user's files to the files of results.

mod atsne;
mod dataset;
mod describe;
mod evaluate;
mod export;
mod finished_map;
mod forecast;
mod inputs;
mod manifest;
mod map_file;
mod memo;
mod open_job;
mod place;
mod recorded_space;
mod report;
mod results;
mod run;
mod shards;
mod side_files;
mod stage;

pub use self::{
    atsne::{AtsneOutputs, atsne},
    describe::describe,
    evaluate::evaluate,
    export::ExportRequest,
    finished_map::MapOrigin,
    forecast::forecast,
    map_file::MapChoice,
    open_job::Goal,
    place::place,
    report::CommandReport,
    run::{run, run_sweep},
    shards::merge,
    stage::{StageFiles, artifact_output, fingerprint, run_on_files},
};
