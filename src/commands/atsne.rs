//! `atsne`: one run of the pipeline, written as the original program's files.

use std::{
    env,
    path::{Path, PathBuf},
};

use arrow_array::ArrayRef;

use super::{Goal, Report, run::run};
use crate::{
    Engine,
    artifact::{Anchors, Kind, Map, Scores},
    engine::{Held, StageReport},
    error::{IoContext, Result},
    export,
    files::{Output, Sidecar, Watched},
    input,
    matrix::Matrix,
    settings::{Job, Spec},
    store::Store,
};

/// What the original program's flags ask for besides the map.
pub struct AtsneOutputs<'a> {
    /// The result as text. The other files take this name and an ending.
    pub save_path: &'a Path,
    pub has_anchors: bool,
    pub measures_recall: bool,
}

pub fn atsne(
    engine: &Engine,
    data: &Path,
    mut spec: Spec,
    store: Option<&Store>,
    wanted: &AtsneOutputs,
) -> Result<Report> {
    let named = |ending: &str| PathBuf::from([wanted.save_path.as_os_str(), ending.as_ref()].join("".as_ref()));
    let inputs = Watched::new([input::files(data)?, input::side_files(&spec.selection, Path::new(""))].concat())?;
    let output = |ending: &str| Output::new(&named(ending), &inputs);
    ["", ".coarse", ".args"].iter().try_for_each(|ending| output(ending)?.check_writable())?;
    let input = input::open(data, &spec.selection, Path::new(""), engine.host_memory())?;
    let (rows, labels) = (input.shape().rows, input.labels()?);

    let scoring = &mut spec.settings.evaluate;
    (scoring.sample, scoring.k) = (Some((rows / 100).max(10_000).min(rows)), Some(vec![1]));
    let job = Job::embed(data, spec, &named(".fvecs"));
    let needs_graph = wanted.measures_recall || (labels.is_some() && wanted.has_anchors);
    let keep =
        [Kind::Map, Kind::Centers, Kind::Anchors].into_iter().chain(needs_graph.then_some(Kind::Graph)).collect();
    let (mut report, mut made) = run(engine, &job, store, &Goal { keep, ..Goal::default() })?;

    let mut write = |ending: &str, tables: &[&Matrix<f32>], labels: Option<&ArrayRef>| {
        report.results.push(named(ending));
        output(ending)?.write(|out| export::atsne::write(tables, labels, out).writing(&named(ending))).map(drop)
    };
    let map: &Map = made.get();
    write("", &[&map.positions], labels.as_ref())?;
    for snapshot in &map.snapshots {
        let ending = format!(".{:08}", snapshot.iteration);
        write(&ending, &[&snapshot.positions], labels.as_ref())?;
        if let Some(forces) = &snapshot.forces {
            write(&format!("{ending}.grad"), &forces.each_ref(), None)?;
        }
    }
    if wanted.has_anchors {
        let Anchors { positions, factor, .. } = made.get();
        let unscaled =
            Matrix::new(Vec::from_iter(positions.values().iter().map(|value| value / factor)), positions.width());
        let labels = labels.as_ref().map(|labels| export::atsne::center_labels(labels, made.get(), unscaled.rows()));
        write(".coarse", &[&unscaled], labels.transpose()?.as_ref())?;
    }
    let arguments = String::from_iter(env::args_os().map(|argument| format!("{}\t", argument.display())));
    output(".args")?.write_bytes(format!("{}\n", arguments.trim_end_matches('\t')).as_bytes())?;
    report.results.push(named(".args"));
    // The pipeline keeps track of its own two results.
    let own = [named(""), named(".fvecs"), named(".snapshots.parquet")];
    let companions = Vec::from_iter(report.results.iter().filter(|path| !own.contains(path)).cloned());
    let metadata = Sidecar::of_unchanged(&named(".fvecs")).map(|sidecar| sidecar.metadata).unwrap_or_default();
    Sidecar::update(&named(""), metadata, &companions, &inputs)?.iter().for_each(|note| engine.note(note));

    if wanted.measures_recall {
        made.vectors = Some(input.vectors()?);
        let mut scoring = engine.evaluate(&job.spec.settings, &mut made, &mut Held(engine.counted(input.memory())))?;
        let mut headline = made.get::<Scores>().report();
        headline.retain(|name, _| ["sample", "recall"].contains(&name.as_str()));
        report.stages.extend(scoring.pop().map(|stage| StageReport { headline, ..stage }));
    }
    Ok(report)
}
