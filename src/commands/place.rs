//! New rows on a finished map, from their file to a result.

use std::path::Path;

use arrow_buffer::ScalarBuffer;
use serde::Deserialize;

use super::{Origin, Report, finished::FinishedMap};
use crate::{
    Engine,
    artifact::{Centers, Kind, Provenance},
    engine::{Held, Lineage, Plan, StageReport, Targets},
    error::Result,
    export::{
        Format, MapRows, {self},
    },
    files::{Output, Watched},
    input::{
        Selection, {self},
    },
    recipe::Hash,
    settings::QuantizeSettings,
    stage::{Atlas, Settings, Setup, UserInput},
    timing::timed,
};

/// Places the rows in the file at `path`. What `selection` leaves open is read as in the mapped input.
pub fn place(engine: &Engine, origin: &Origin, path: &Path, selection: Selection, output: &Path) -> Result<Report> {
    let format = Format::of(output)?;
    let (mapped, inputs) = origin.dataset(engine)?;
    let new_files = input::files(path)?.into_iter().chain(input::side_files(&selection, Path::new("")));
    let destination = Output::new(output, &inputs.and(&Watched::new(new_files)?))?;
    origin.job.spec.settings.place.resolve(mapped.input()?.shape(), 1)?;
    destination.check_writable()?;

    let selection = Selection { header: mapped.selection.header, ..selection };
    let new = timed("input", || input::read_like(mapped.input()?, path, selection, engine.host_memory()))?;
    let mut finished = FinishedMap::read(engine, origin, &mapped)?;
    engine.note(&format!("{}: {}", path.display(), new.input.describe().summary()));
    let notes = new.note.iter().cloned().chain(new.input.labels_join().map(|join| format!("its labels are {join}")));
    notes.for_each(|note| engine.note(&format!("{}: {note}", path.display())));
    let held = mapped.vector_bytes() + engine.counted(new.input.memory());
    let memory = engine.host_memory().saturating_sub(held);
    let carried = if format.holds_columns() { new.input.columns(memory)? } else { Default::default() };

    let held = held + engine.counted(carried.bytes());
    let (vectors, provenance) = (finished.operands.vectors().clone(), finished.map.provenance.clone());
    let own_centers = provenance.as_ref().and_then(|provenance| provenance.centers);
    let are_own = finished.operands.find::<Centers>().is_some()
        || find_centers(engine, &mut finished, held)?.is_some_and(|hash| Some(hash) == own_centers);
    let centers = finished.operands.get::<Centers>().clone();
    let lists = centers.vectors.rows();
    let is_known = |nearest: &ScalarBuffer<u32>| {
        are_own && own_centers.is_some() && nearest.iter().all(|&center| (center as usize) < lists)
    };
    let recorded_dof = provenance.as_ref().and_then(|provenance| provenance.stage("layout")["tail"].as_f64());
    let parameters = finished.settings.place.resolve(vectors.shape(), lists)?;
    let atlas = Atlas {
        vectors,
        centers,
        positions: finished.map.positions,
        nearest: finished.map.centers.filter(is_known),
        dof: recorded_dof.unwrap_or(finished.settings.layout.tail()) as f32,
    };
    let (placer, indexing) = engine.placer(atlas, parameters, held)?;
    let (map, placing) = engine.place(&placer, &new.vectors)?;

    let vectors = new.as_stored.checked_hash()?.into();
    let provenance = provenance.map(|known| Provenance { vectors, shape: new.as_stored.shape(), id: None, ..known });
    // Numbers of other centers than the map's would mean nothing beside it.
    let map = MapRows { centers: are_own.then(|| map.centers.clone()), ..MapRows::new(&map, provenance) };
    let table = export::join(&map, &carried, None)?;
    let notes = timed("export", || export::save(&table, format, &destination))?;
    notes.iter().for_each(|note| engine.note(note));

    let stages = vec![StageReport { seconds: indexing.seconds + placing.seconds, ..placing }];
    Ok(Report { stages, results: vec![output.into()] })
}

/// Finds centers for a map that comes without them, by its own settings as far as they suit its rows. Returns the hash
/// that their file would have, if the map says what its vectors are.
fn find_centers(engine: &Engine, finished: &mut FinishedMap, held: usize) -> Result<Option<Hash>> {
    let (FinishedMap { settings, operands, map }, mut own) = (finished, Settings::default());
    let shape = operands.vectors().shape();
    own.input = settings.input.clone();
    if let Some(recorded) = map.provenance.as_ref().map(|provenance| provenance.stage("quantize")) {
        let quantize =
            QuantizeSettings::deserialize(recorded).ok().filter(|quantize| quantize.sample <= Some(shape.rows));
        own.quantize = quantize.unwrap_or_default();
        own.quantize.code_bits.take_if(|_| own.quantize.code_bytes == Some(0));
        own.seed = recorded["seed"].as_u64().unwrap_or_default();
    }
    let plan = Plan::new(&own, Setup::new(shape), operands, &[Kind::Centers])?;
    let targets = Targets::in_memory(&Vec::from_iter(plan.tasks.iter().map(|task| task.stage.makes)));
    engine.run(&plan, &targets, operands, &mut Held(held), &mut ())?;
    let trace =
        |vectors| Lineage::new([(UserInput::Vectors, vectors)].into(), shape).trace(&plan, operands, Kind::Centers);
    map.provenance.as_ref().map(|provenance| trace(provenance.vectors)).transpose()
}
