//! How a data file would be read, and what mapping it would take.

use std::{collections::BTreeMap, path::Path};

use super::{STEPS, Session, source::Source, spec::Spec};
use crate::{error::Result, input::Description, stage};

/// With `check`, reads all of the file, and so fails wherever a run would. Also gives the bytes of host memory that each
/// stage needs at least on the CPU, if the settings suit the file.
pub fn describe(
    session: &Session,
    path: &Path,
    spec: &Spec,
    check: bool,
) -> Result<(Description, BTreeMap<&'static str, usize>)> {
    let source = Source::new(session, path, &spec.input.selection, Path::new(""))?;
    let (input, choices) = (source.input()?, spec.choices(source.metric()?));
    let mut description = input.describe();
    if check {
        let facts = source.examine()?;
        facts.check_balance(&choices.space.resolve(facts.shape)?)?;
        source.columns(None)?;
        (description.hash, description.id) = (Some(facts.hash.to_string()), input.id()?);
    }
    let needs = choices.resolve(input.shape()).into_iter().flat_map(|settings| {
        STEPS.iter().map(move |step| {
            let own = stage::need(step.stage, input.shape(), &settings).map_or(0, |need| need.total());
            (step.name(), own + if step.reads_vectors { input.memory() } else { 0 })
        })
    });
    Ok((description, needs.collect()))
}
