//! New rows on a finished map, from their file to a result.

use std::path::Path;

use super::{Origin, Report, Session, StageReport, finished::Finished, source::Source};
use crate::{
    error::{Result, invalid},
    export::{self, Format},
    files::Output,
    input::{self, Selection},
    stage::{self, Atlas},
};

/// What `selection` leaves open is read as in the mapped input.
pub fn place(
    session: &Session,
    origin: &Origin,
    path: &Path,
    mut selection: Selection,
    output: &Path,
) -> Result<Report> {
    let format = Format::of(output)?;
    let (mut mapped, inputs) = origin.source(session)?;
    let settings = origin.plan.spec.place.resolve(mapped.shape()?.rows.max(2))?;

    // Columns go by name, so that their order in the new file cannot matter.
    let (table, columns) = (input::Table::open(path)?, mapped.vector_names()?);
    let shared = columns.iter().filter(|name| table.has(name)).count();
    if selection.vectors.is_none() && shared > 0 {
        if let Some(missing) = columns.iter().find(|name| !table.has(name)) {
            return Err(table.blame(invalid!(
                "it lacks the mapped input's column `{missing}`: add that, or name the columns in order with --vectors"
            )));
        }
        selection.vectors = Some(columns);
    }
    let own = &origin.plan.spec.input.selection;
    selection.labels = selection.labels.or_else(|| own.labels.clone().filter(|name| table.has(name)));
    selection.header = own.header;
    let mut new = Source::new(session, path, &selection, Path::new(""))?;
    let destination = Output::new(output, &inputs.and(&new.watched))?;
    destination.check_writable()?;

    let finished = Finished::read(session, origin, &mut mapped)?;
    session.progress.note(&format!("{}: {}", path.display(), new.examine(false)?.summary));
    let carried = new.columns()?;
    let atlas = Atlas {
        vectors: &finished.vectors,
        centers: finished.centers.as_ref().expect("the command asks for them"),
        positions: &finished.positions,
        nearest: finished.nearest.as_deref(),
    };
    // The mapped rows alone choose the device, so that a row lands in one place however many come with it.
    let (bench, rows) = (session.bench(finished.vectors.shape())?, new.vectors()?);
    let (map, seconds) = bench.work("place", None, |context| stage::place(context, &atlas, rows, &settings))?;
    let table = export::join(&map, &carried)?;
    session.timeline.time("export", || destination.write(|out| export::write(&table, format, out)))?;

    let stage = StageReport::of_work("place", seconds, bench.backend.name(), Default::default());
    Ok(Report { stages: vec![stage], results: vec![output.into()] })
}
