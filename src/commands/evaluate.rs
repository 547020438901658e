//! `evaluate`: the scores of any map.

use std::path::Path;

use super::finished_map::{FinishedMap, MapOrigin};
use crate::{
    Engine,
    artifact::{Figures, Map, Scores},
    engine::Held,
    error::Result,
    files::Output,
    recipe::json,
};

/// Scores a map against its input, and also writes the scores to any `output` as JSON.
pub fn evaluate(engine: &Engine, origin: &MapOrigin, output: Option<&Path>) -> Result<Figures> {
    let (dataset, inputs) = origin.dataset(engine)?;
    let output = output.map(|path| Output::new(path, &inputs)).transpose()?;
    if let Some(output) = &output {
        output.check_writable()?;
    }
    let FinishedMap { settings, mut operands, map } = FinishedMap::read(engine, origin, &dataset)?;
    operands.labels = dataset.classes(map.rows.as_ref())?;
    // Scoring reads only the positions, which are all that another tool's map has.
    operands.insert(Map { positions: map.positions, centers: Vec::new().into(), snapshots: Vec::new() });
    engine.evaluate(&settings, &mut operands, &mut Held(dataset.vector_bytes()))?;
    let report = operands.get::<Scores>().report();
    if let Some(output) = &output {
        output.write_bytes(format!("{:#}\n", json(&report)).as_bytes())?;
    }
    Ok(report)
}
