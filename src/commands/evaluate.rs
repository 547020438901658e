//! `evaluate`: the scores of any map.

use std::path::Path;

use super::{Origin, finished::FinishedMap};
use crate::{
    Engine,
    artifact::{Figures, Map, Scores},
    engine::Held,
    error::Result,
    files::Output,
    recipe::json,
};

pub fn evaluate(engine: &Engine, origin: &Origin, output: Option<&Path>) -> Result<Figures> {
    let (dataset, inputs) = origin.dataset(engine)?;
    let output = output.map(|path| Output::new(path, &inputs)).transpose()?;
    output.iter().try_for_each(Output::check_writable)?;
    let FinishedMap { settings, mut operands, map } = FinishedMap::read(engine, origin, &dataset)?;
    operands.labels = dataset.classes(map.rows.as_ref())?;
    operands.insert(Map { positions: map.positions, centers: Vec::new().into(), snapshots: Vec::new() });
    engine.evaluate(&settings, &mut operands, &mut Held(dataset.vector_bytes()))?;
    let report = operands.get::<Scores>().report();
    output.iter().try_for_each(|output| output.write_bytes(format!("{:#}\n", json(&report)).as_bytes()).map(drop))?;
    Ok(report)
}
