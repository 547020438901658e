//! `place`: new rows on a finished map, from their file to a result.

use std::path::Path;

use arrow_buffer::ScalarBuffer;
use serde::Deserialize;

use super::{
    finished_map::{FinishedMap, MapOrigin},
    report::CommandReport,
};
use crate::{
    Engine,
    artifact::{Centers, Kind, Provenance},
    engine::{Held, Lineage, Plan, StageReport, Targets},
    error::Result,
    export::{self, Format, MapRows},
    files::{Output, WatchedFiles},
    input::{self, Selection},
    recipe::Hash,
    settings::QuantizeSettings,
    stage::{Atlas, Settings, Setup, UserInput},
    timing::timed,
};

/// Places the rows in the file at `path`. What `selection` leaves open is read as in the mapped input.
pub fn place(
    engine: &Engine,
    origin: &MapOrigin,
    path: &Path,
    selection: Selection,
    output: &Path,
) -> Result<CommandReport> {
    let format = Format::of(output)?;
    let (mapped, inputs) = origin.dataset(engine)?;
    let new_files = input::files(path)?.into_iter().chain(input::side_files(&selection, Path::new("")));
    let destination = Output::new(output, &inputs.and(&WatchedFiles::new(new_files)?))?;
    // This refuses bad settings before anything large is read. The real number of centers is known only later.
    origin.job.spec.settings.place.resolve(mapped.input()?.shape(), 1)?;
    destination.check_writable()?;

    let selection = Selection { header: mapped.selection.header, ..selection };
    let new = timed("input", || input::read_like(mapped.input()?, path, selection, engine.host_memory()))?;
    let mut finished = FinishedMap::read(engine, origin, &mapped)?;
    engine.note(&format!("{}: {}", path.display(), new.input.describe().summary()));
    if let Some(note) = &new.note {
        engine.note(&format!("{}: {note}", path.display()));
    }
    if let Some(join) = new.input.labels_join() {
        engine.note(&format!("{}: its labels are {join}", path.display()));
    }
    let held = mapped.vector_bytes() + engine.budgeted(new.input.memory());
    let memory = engine.host_memory().saturating_sub(held);
    let carried = if format.holds_columns() { new.input.columns(memory)? } else { Default::default() };

    let held = held + engine.budgeted(carried.bytes());
    let vectors = finished.operands.vectors().clone();
    let provenance = finished.map.provenance.clone();
    let recorded_centers = provenance.as_ref().and_then(|provenance| provenance.centers);
    // Centers that were given have been checked against the map. Those that are found again may differ from the map's.
    let has_maps_centers = match finished.operands.find::<Centers>() {
        Some(_) => true,
        None => find_centers(engine, &mut finished, held)?.is_some_and(|hash| Some(hash) == recorded_centers),
    };
    let centers = finished.operands.get::<Centers>().clone();
    let lists = centers.vectors.rows();
    // The map's column `center` is used only if it is known to refer to these centers.
    let is_usable = |nearest: &ScalarBuffer<u32>| {
        has_maps_centers && recorded_centers.is_some() && nearest.iter().all(|&center| (center as usize) < lists)
    };
    let recorded_dof = provenance.as_ref().and_then(|provenance| provenance.stage("layout")["tail"].as_f64());
    let parameters = finished.settings.place.resolve(vectors.shape(), lists)?;
    let atlas = Atlas {
        vectors,
        centers,
        positions: finished.map.positions,
        nearest: finished.map.centers.filter(is_usable),
        dof: recorded_dof.unwrap_or(finished.settings.layout.tail.unwrap_or(1.0)) as f32,
    };
    let (placer, indexing) = engine.placer(atlas, parameters, held)?;
    let (map, placing) = engine.place(&placer, &new.vectors)?;

    let vectors = new.as_stored.checked_hash()?.into();
    let provenance = provenance.map(|known| Provenance { vectors, shape: new.as_stored.shape(), id: None, ..known });
    // The result names each point's center only if those ids mean the same as in the map.
    let map = MapRows { centers: has_maps_centers.then(|| map.centers.clone()), ..MapRows::new(&map, provenance) };
    let table = export::join(&map, &carried, None)?;
    for note in timed("export", || export::save(&table, format, &destination))? {
        engine.note(&note);
    }

    let stages = vec![StageReport { seconds: indexing.seconds + placing.seconds, ..placing }];
    Ok(CommandReport { stages, results: vec![output.into()] })
}

/// Runs k-means for a map that comes without its centers, with the settings that the map records as far as they suit
/// its rows. If the map has a provenance, returns the hash that the centers' file would have.
fn find_centers(engine: &Engine, finished: &mut FinishedMap, held: usize) -> Result<Option<Hash>> {
    let FinishedMap { operands, map, .. } = finished;
    let mut settings = Settings::default();
    let shape = operands.vectors().shape();
    settings.input = finished.settings.input.clone();
    if let Some(recorded) = map.provenance.as_ref().map(|provenance| provenance.stage("quantize")) {
        let quantize =
            QuantizeSettings::deserialize(recorded).ok().filter(|quantize| quantize.sample <= Some(shape.rows));
        settings.quantize = quantize.unwrap_or_default();
        // Without a codebook, `code_bits` would be refused as having no effect.
        if settings.quantize.code_bytes == Some(0) {
            settings.quantize.code_bits = None;
        }
        settings.seed = recorded["seed"].as_u64().unwrap_or_default();
    }
    let plan = Plan::new(&settings, Setup::new(shape), operands, &[Kind::Centers])?;
    let targets = Targets::in_memory(&Vec::from_iter(plan.tasks.iter().map(|task| task.stage.makes)));
    engine.run(&plan, &targets, operands, &mut Held(held), &mut ())?;
    let Some(provenance) = &map.provenance else { return Ok(None) };
    let mut lineage = Lineage::new([(UserInput::Vectors, provenance.vectors)].into(), shape);
    lineage.trace(&plan, operands, Kind::Centers).map(Some)
}
