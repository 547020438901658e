//! How a data file would be read, and what mapping it would take.

use std::{collections::BTreeMap, path::Path};

use super::dataset::Dataset;
use crate::{
    Engine,
    artifact::Kind,
    engine::Plan,
    error::Result,
    input::InputDescription,
    settings::Spec,
    stage::{Operands, Task, UserInput},
};

/// With `check`, reads all of the file, and so fails wherever a run would. Also gives the bytes of host memory that each
/// stage needs at least on the CPU, if the settings suit the file.
pub fn describe(
    engine: &Engine,
    path: &Path,
    spec: &Spec,
    check: bool,
) -> Result<(InputDescription, BTreeMap<&'static str, usize>)> {
    let dataset = Dataset::new(engine, path, &spec.selection, Path::new(""))?;
    let (input, mut description) = (dataset.input()?, dataset.input()?.describe());
    if check {
        let facts = dataset.examine()?;
        facts.setup().check_balance(&spec.settings.input)?;
        dataset.columns(None, dataset.vector_bytes())?;
        (description.hash, description.id) = (Some(facts.hash.to_string()), input.id()?);
    }
    let plan = Plan::new(&spec.settings, dataset.setup()?, &Operands::default(), &[Kind::Map]);
    let need = |task: &Task| {
        let vectors = if task.stage.inputs.contains(&UserInput::Vectors) { input.memory() } else { 0 };
        (task.stage.name, task.need.total() + vectors)
    };
    Ok((description, plan.iter().flat_map(|plan| &plan.tasks).map(need).collect()))
}
