//! `atsne`: the original program's flags in, and its files out. The pipeline does the work.

mod flags;

use std::{
    env,
    path::{Path, PathBuf},
};

use arrow_array::ArrayRef;
pub use flags::Flags;

use super::{options::Invocation, summary};
use crate::{
    artifact::{Anchors, Graph, Kind, Map, Table},
    error::{IoContext, Result},
    export::atsne,
    files::{Output, Sidecar, Watched},
    input,
    matrix::Matrix,
    pipeline::{
        Goal, Overrides, Plan, {self},
    },
};

impl Flags {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let named = |ending: &str| PathBuf::from([self.save_path.as_os_str(), ending.as_ref()].join("".as_ref()));
        let settings = self.settings();
        let own = Overrides::new(settings.iter().map(|(key, value)| (*key, value.as_str())))?;
        let mut spec = own.under(&qvis.overrides).spec("atsne", |key| !key.starts_with("place."))?;
        let selection = spec.input.selection.clone();
        let inputs =
            Watched::new([input::files(&self.datafile)?, input::side_files(&selection, Path::new(""))].concat())?;
        let output = |ending: &str| Output::new(&named(ending), &inputs);
        ["", ".coarse", ".args"].iter().try_for_each(|ending| output(ending)?.check_writable())?;
        let input = input::open(&self.datafile, &selection, Path::new(""), qvis.session.host_memory())?;
        let (rows, labels) = (input.shape().rows, input.labels()?);
        drop(input);

        let store =
            if self.use_cache || self.save_cache { Some(qvis.store(Some(&self.datafile))) } else { qvis.named_store() };
        (spec.evaluate.sample, spec.evaluate.k) = (Some((rows / 100).max(10_000).min(rows)), Some(vec![1]));
        let plan = Plan::embed(&self.datafile, spec, &named(".fvecs"));
        let needs_graph = self.evalue_graph || (labels.is_some() && !self.no_pre_projection);
        let keep = [Kind::Map, Kind::Anchors].into_iter().chain(needs_graph.then_some(Kind::Graph)).collect();
        let (mut report, made) =
            pipeline::run_keeping(&qvis.session, &plan, store.as_ref(), &Goal { keep, ..Goal::default() })?;
        let (map, graph) =
            (Map::within(&made[&Kind::Map]).expect("kept"), made.get(&Kind::Graph).and_then(Graph::within));

        let mut write = |ending: &str, tables: &[&Matrix<f32>], labels: Option<&ArrayRef>| {
            report.results.push(named(ending));
            output(ending)?.write(|out| atsne::write(tables, labels, out).writing(&named(ending))).map(drop)
        };
        write("", &[&map.positions], labels.as_ref())?;
        for snapshot in &map.snapshots {
            let ending = format!(".{:08}", snapshot.iteration);
            write(&ending, &[&snapshot.positions], labels.as_ref())?;
            if let Some(forces) = &snapshot.forces {
                write(&format!("{ending}.grad"), &forces.each_ref(), None)?;
            }
        }
        if !self.no_pre_projection {
            let Anchors { positions, factor, .. } = Anchors::within(&made[&Kind::Anchors]).expect("kept");
            let unscaled =
                Matrix::new(Vec::from_iter(positions.values().iter().map(|value| value / factor)), positions.width());
            let labels =
                labels.as_ref().zip(graph).map(|(labels, graph)| atsne::center_labels(labels, graph, unscaled.rows()));
            write(".coarse", &[&unscaled], labels.transpose()?.as_ref())?;
        }
        let arguments = String::from_iter(env::args_os().map(|argument| format!("{}\t", argument.display())));
        output(".args")?.write_bytes(format!("{}\n", arguments.trim_end_matches('\t')).as_bytes())?;
        report.results.push(named(".args"));
        // The pipeline keeps track of its own two results.
        let own = [named(""), named(".fvecs"), named(".snapshots.parquet")];
        let companions = Vec::from_iter(report.results.iter().filter(|path| !own.contains(path)).cloned());
        let metadata = Sidecar::of_unchanged(&named(".fvecs")).map(|sidecar| sidecar.metadata).unwrap_or_default();
        Sidecar::update(&named(""), metadata, &companions, &inputs)?
            .iter()
            .for_each(|note| qvis.session.progress.note(note));

        if let Some(graph) = graph.filter(|_| self.evalue_graph) {
            report.stages.push(pipeline::recall(&qvis.session, &plan, map, graph)?);
        }
        summary::show(qvis, &report, store.as_ref())
    }
}
