//! New rows on a finished map, from their file to a result.

use std::path::Path;

use serde::Deserialize;

use super::{Origin, Report, Session, StageReport, finished::Finished, session::Bench, steps::Lineage};
use crate::{
    artifact::{Artifact, Centers, Provenance},
    error::Result,
    export::{
        Format, MapRows, {self},
    },
    files::{Output, Watched},
    input::{
        Selection, {self},
    },
    recipe::Hash,
    settings::{Choices, QuantizeSettings, Settings},
    stage::{
        Atlas, Context, Stage, {self},
    },
};

/// What `selection` leaves open is read as in the mapped input.
pub fn place(session: &Session, origin: &Origin, path: &Path, selection: Selection, output: &Path) -> Result<Report> {
    let format = Format::of(output)?;
    let (mapped, inputs) = origin.source(session)?;
    let new_files = input::files(path)?.into_iter().chain(input::side_files(&selection, Path::new("")));
    let destination = Output::new(output, &inputs.and(&Watched::new(new_files)?))?;
    origin.plan.spec.place.resolve(mapped.shape()?.rows.max(2))?;
    destination.check_writable()?;

    let selection = Selection { header: mapped.selection.header, ..selection };
    let new =
        session.timeline.time("input", || input::read_like(mapped.input()?, path, selection, session.host_memory()))?;
    let finished = Finished::read(session, origin, &mapped)?;
    session.progress.note(&format!("{}: {}", path.display(), new.input.describe().summary()));
    let notes = new.note.iter().cloned().chain(new.input.labels_join().map(|join| format!("its labels are {join}")));
    notes.for_each(|note| session.progress.note(&format!("{}: {note}", path.display())));
    let held = mapped.held() + session.counted(new.input.memory());
    let memory = session.host_memory().saturating_sub(held);
    let carried = if format.holds_columns() { new.input.columns(memory)? } else { Default::default() };

    let shape = finished.vectors.shape();
    let (settings, search) = (origin.plan.spec.place.resolve(shape.rows.max(2))?, search_settings(&finished)?);
    let lists = finished.centers.as_ref().map_or(search.quantize.centers, |centers| centers.vectors.rows());
    // The mapped rows alone choose the device, so that a row lands in one place however many come with it.
    let mut needs = vec![stage::placing_need(shape, shape.rows, lists, &settings)];
    needs.extend(finished.centers.is_none().then(|| stage::quantize_need(shape, &search.quantize)));
    let bench = session.bench(shape, &needs, held + session.counted(carried.bytes()))?;

    let own_centers = finished.map.provenance.as_ref().and_then(|provenance| provenance.centers);
    let (centers, are_own) = match &finished.centers {
        Some(centers) => (centers.clone(), true),
        None => find_centers(&bench, &finished, &search)
            .map(|(centers, hash)| (centers, hash == own_centers && hash.is_some()))?,
    };
    let is_known =
        |nearest: &&[u32]| are_own && own_centers.is_some() && nearest.iter().all(|&center| (center as usize) < lists);
    let nearest = finished.map.centers.as_deref().filter(is_known);
    let atlas = Atlas { vectors: &finished.vectors, centers: &centers, positions: &finished.map.positions, nearest };
    let (map, seconds) = bench.work("place", None, |context| stage::place(context, &atlas, &new.vectors, &settings))?;

    let vectors = new.as_stored.checked_hash()?.into();
    let provenance = finished.map.provenance.clone();
    let provenance = provenance.map(|known| Provenance { vectors, shape: new.as_stored.shape(), id: None, ..known });
    // Numbers of other centers than the map's would mean nothing beside it.
    let map = MapRows { centers: are_own.then(|| map.centers.clone()), ..MapRows::new(&map, provenance) };
    let table = export::join(&map, &carried, None)?;
    let notes = session.timeline.time("export", || export::save(&table, format, &destination))?;
    notes.iter().for_each(|note| session.progress.note(note));

    let stage = StageReport::of_work("place", seconds, bench.backend.name(), Default::default());
    Ok(Report { stages: vec![stage], results: vec![output.into()] })
}

/// The settings by which centers are found for a map that comes without them: its own, as far as they suit its rows.
fn search_settings(finished: &Finished) -> Result<Settings> {
    let shape = finished.vectors.shape();
    let mut settings = Choices::default().resolve(shape)?;
    let recorded =
        finished.map.provenance.as_ref().and_then(|known| QuantizeSettings::deserialize(known.stage("quantize")).ok());
    let recorded = recorded.filter(|recorded| recorded.sample <= shape.rows && recorded.space == finished.space);
    settings.quantize = recorded.unwrap_or(QuantizeSettings { space: finished.space.clone(), ..settings.quantize });
    settings.prepare = finished.space.preparation();
    Ok(settings)
}

/// The centers, with the hash that their file would have if the map says what its vectors are.
fn find_centers(bench: &Bench, finished: &Finished, settings: &Settings) -> Result<(Centers, Option<Hash>)> {
    let vectors = &finished.vectors;
    let preparation = settings.prepare.is_needed().then(|| stage::prepare(vectors, &settings.prepare));
    let quantize = |context: &Context| stage::quantize(context, vectors, preparation.as_ref(), &settings.quantize);
    let (centers, _) = bench.work(Stage::Quantize.name(), None, quantize)?;
    let Some(provenance) = &finished.map.provenance else { return Ok((centers, None)) };
    let mut lineage = Lineage::new(provenance.vectors, vectors.shape());
    if let Some(preparation) = preparation {
        lineage.add(&Artifact::Preparation(preparation), settings)?;
    }
    let hash = lineage.add(&Artifact::Centers(centers.clone()), settings)?;
    Ok((centers, Some(hash)))
}
