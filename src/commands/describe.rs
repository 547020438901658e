//! How a data file would be read, and what mapping it would take.

use std::{collections::BTreeMap, path::Path};

use super::dataset::Dataset;
use crate::{
    Engine,
    artifact::Kind,
    engine::Plan,
    error::Result,
    input::InputDescription,
    settings::JobSpec,
    stage::{Operands, Task, UserInput},
};

/// Describes a data file. Also returns, by stage, the least host memory that a run on the CPU needs. That table is
/// empty if the settings do not suit the file. With `check` the whole file is read, so this fails on any value that a
/// run would fail on.
pub fn describe(
    engine: &Engine,
    path: &Path,
    spec: &JobSpec,
    check: bool,
) -> Result<(InputDescription, BTreeMap<&'static str, usize>)> {
    let dataset = Dataset::new(engine, path, &spec.selection, Path::new(""))?;
    let input = dataset.input()?;
    let mut description = input.describe();
    if check {
        let facts = dataset.examine()?;
        facts.setup().check_balance(&spec.settings.input)?;
        dataset.columns(None, dataset.vector_bytes())?;
        description.hash = Some(facts.hash.to_string());
        description.id = input.id()?;
    }
    let plan = Plan::new(&spec.settings, dataset.setup()?, &Operands::default(), &[Kind::Map]);
    let need = |task: &Task| {
        let vectors = if task.stage.inputs.contains(&UserInput::Vectors) { input.memory() } else { 0 };
        (task.stage.name, task.need.total() + vectors)
    };
    Ok((description, plan.iter().flat_map(|plan| &plan.tasks).map(need).collect()))
}
