//! `atsne`: one run of the pipeline, written as the original program's files.

use std::{
    env,
    path::{Path, PathBuf},
};

use arrow_array::ArrayRef;

use super::{open_job::Goal, report::CommandReport, run::run};
use crate::{
    Engine,
    artifact::{Anchors, Kind, Map, Scores},
    engine::{Held, StageReport},
    error::{IoContext, Result},
    export,
    files::{Output, Sidecar, WatchedFiles},
    input,
    matrix::Matrix,
    settings::{Job, JobSpec},
    store::Store,
};

/// What the original program's flags ask for besides the map.
pub struct AtsneOutputs<'a> {
    /// The map is written here as text. The other files take this name and an ending.
    pub save_path: &'a Path,
    pub has_anchors: bool,
    pub measures_recall: bool,
}

/// Runs the pipeline as `embed` does, with the map going to `SAVE_PATH.fvecs`. Then writes the text files beside it.
pub fn atsne(
    engine: &Engine,
    data: &Path,
    mut spec: JobSpec,
    store: Option<&Store>,
    wanted: &AtsneOutputs,
) -> Result<CommandReport> {
    let named = |ending: &str| PathBuf::from([wanted.save_path.as_os_str(), ending.as_ref()].join("".as_ref()));
    let inputs = WatchedFiles::new([input::files(data)?, input::side_files(&spec.selection, Path::new(""))].concat())?;
    let output = |ending: &str| Output::new(&named(ending), &inputs);
    for ending in ["", ".coarse", ".args"] {
        output(ending)?.check_writable()?;
    }
    let input = input::open(data, &spec.selection, Path::new(""), engine.host_memory())?;
    let rows = input.shape().rows;
    let labels = input.labels()?;

    // Only the recall is reported. It is measured on 1% of the rows, and on at least 10,000 where there are so many.
    spec.settings.evaluate.sample = Some((rows / 100).max(10_000).min(rows));
    spec.settings.evaluate.k = Some(vec![1]);
    let job = Job::embed(data, spec, &named(".fvecs"));
    // An anchor takes the label of its nearest point, which the graph knows.
    let needs_graph = wanted.measures_recall || (labels.is_some() && wanted.has_anchors);
    let keep =
        [Kind::Map, Kind::Centers, Kind::Anchors].into_iter().chain(needs_graph.then_some(Kind::Graph)).collect();
    let (mut report, mut operands) = run(engine, &job, store, &Goal { keep, ..Goal::default() })?;

    let mut write = |ending: &str, tables: &[&Matrix<f32>], labels: Option<&ArrayRef>| {
        report.results.push(named(ending));
        output(ending)?.write(|out| export::atsne::write(tables, labels, out).writing(&named(ending))).map(drop)
    };
    let map: &Map = operands.get();
    write("", &[&map.positions], labels.as_ref())?;
    for snapshot in &map.snapshots {
        let ending = format!(".{:08}", snapshot.iteration);
        write(&ending, &[&snapshot.positions], labels.as_ref())?;
        if let Some(forces) = &snapshot.forces {
            write(&format!("{ending}.grad"), &forces.each_ref(), None)?;
        }
    }
    if wanted.has_anchors {
        // The `.coarse` file holds the anchors as t-SNE found them, before they were scaled.
        let Anchors { positions, factor, .. } = operands.get();
        let unscaled =
            Matrix::new(Vec::from_iter(positions.values().iter().map(|value| value / factor)), positions.width());
        let labels =
            labels.as_ref().map(|labels| export::atsne::center_labels(labels, operands.get(), unscaled.rows()));
        write(".coarse", &[&unscaled], labels.transpose()?.as_ref())?;
    }
    let arguments = String::from_iter(env::args_os().map(|argument| format!("{}\t", argument.display())));
    output(".args")?.write_bytes(format!("{}\n", arguments.trim_end_matches('\t')).as_bytes())?;
    report.results.push(named(".args"));
    // The text map's sidecar lists the files written here, so that a later run can remove those that it does not write
    // again. The pipeline has already recorded its own two results in the sidecar of the `.fvecs` file.
    let not_companions = [named(""), named(".fvecs"), named(".snapshots.parquet")];
    let companions = Vec::from_iter(report.results.iter().filter(|path| !not_companions.contains(path)).cloned());
    let metadata = Sidecar::of_unchanged(&named(".fvecs")).map(|sidecar| sidecar.metadata).unwrap_or_default();
    for note in Sidecar::update(&named(""), metadata, &companions, &inputs)? {
        engine.note(&note);
    }

    if wanted.measures_recall {
        operands.vectors = Some(input.vectors()?);
        let mut scoring =
            engine.evaluate(&job.spec.settings, &mut operands, &mut Held(engine.budgeted(input.memory())))?;
        let mut headline = operands.get::<Scores>().report();
        headline.retain(|name, _| ["sample", "recall"].contains(&name.as_str()));
        report.stages.extend(scoring.pop().map(|stage| StageReport { headline, ..stage }));
    }
    Ok(report)
}
