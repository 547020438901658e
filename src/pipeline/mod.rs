//! From a pipeline file or a command line to a validated plan, and from the plan to its results.

mod behind;
mod cache;
mod document;
mod form;
mod in_memory;
pub mod interrupt;
mod machine;
mod overrides;
mod plan;
mod report;
mod results;
mod runner;
mod session;
mod shards;
mod single;
mod source;
mod spec;
mod steps;
mod timeline;

pub use cache::State;
pub use form::{Form, Key};
pub use in_memory::{Options, embed};
pub use machine::DeviceChoice;
pub use overrides::Overrides;
pub use plan::{Pipeline, Plan};
pub use report::{Report, StageReport};
pub use runner::{Goal, check_plans, forecast, run};
pub use session::{Progress, Session};
pub use shards::merge;
pub use single::{StageFiles, artifact_output, run_on_files};
pub use spec::PIPELINE;
pub use steps::{STEPS, Step};
pub use timeline::Span;
