//! `atsne`: the original program's flags in, and its files out. The pipeline does the work.

mod flags;

use std::{
    env,
    fmt::Write as _,
    io::Write,
    path::{Path, PathBuf},
};

use arrow_array::{ArrayRef, UInt32Array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
pub use flags::Flags;
use rayon::prelude::*;

use super::{options::Invocation, summary};
use crate::{
    artifact::{Anchors, Graph, Kind, Map, Table},
    error::{IoContext, Result, failed},
    files::{Output, Watched},
    input,
    matrix::Matrix,
    pipeline::{self, Goal, Overrides, Plan, Step},
};

/// The rows that one task turns into text, and how many tasks' text is held at once.
const RUN: usize = 1 << 14;
const RUNS: usize = 64;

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
        let input = input::open(&self.datafile, &selection, Path::new(""))?;
        let (rows, labels) = (input.shape().rows, input.labels()?);
        drop(input);

        let store =
            if self.use_cache || self.save_cache { Some(qvis.store(Some(&self.datafile))) } else { qvis.named_store() };
        (spec.evaluate.sample, spec.evaluate.k) = (Some((rows / 100).max(10_000).min(rows)), Some(vec![1]));
        let plan = Plan::embed(&self.datafile, spec.clone(), &named(".fvecs"));
        let needs_graph = self.evalue_graph || (labels.is_some() && !self.no_pre_projection);
        let keep = [Kind::Map].into_iter().chain(needs_graph.then_some(Kind::Graph)).collect();
        let (mut report, made) =
            pipeline::run_keeping(&qvis.session, &plan, store.as_ref(), &Goal { keep, ..Goal::default() })?;
        let (map, graph) =
            (Map::within(&made[&Kind::Map]).expect("kept"), made.get(&Kind::Graph).and_then(Graph::within));

        let mut write = |ending: &str, tables: &[&Matrix<f32>], labels: Option<&ArrayRef>| {
            report.results.push(named(ending));
            write_text(&output(ending)?, tables, labels)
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
            spec.project.scale = Some(0.0);
            let unscaled = Plan::embed(&self.datafile, spec, &named(".coarse.fvecs"));
            let goal = Goal { until: Some(Step::making(Kind::Anchors)), keep: vec![Kind::Anchors], ..Goal::default() };
            let (_, made) = pipeline::run_keeping(&qvis.session, &unscaled, store.as_ref(), &goal)?;
            let anchors = &Anchors::within(&made[&Kind::Anchors]).expect("kept").positions;
            let take = |(labels, graph)| arrow_select::take::take(labels, &nearest_points(graph, anchors.rows()), None);
            let labels = labels.as_deref().zip(graph).map(take).transpose();
            write(
                ".coarse",
                &[anchors],
                labels.map_err(|error| failed!("cannot label the anchors: {error}"))?.as_ref(),
            )?;
        }
        let arguments = String::from_iter(env::args_os().map(|argument| format!("{}\t", argument.display())));
        output(".args")?.write_bytes(format!("{}\n", arguments.trim_end_matches('\t')).as_bytes())?;
        report.results.push(named(".args"));

        if let Some(graph) = graph.filter(|_| self.evalue_graph) {
            report.stages.push(pipeline::recall(&qvis.session, &plan, map, graph)?);
        }
        summary::show(qvis, &report, store.as_ref())
    }
}

/// Each center's nearest point, among those that have it as one of their nearest centers.
fn nearest_points(graph: &Graph, centers: usize) -> UInt32Array {
    let mut nearest = vec![(f32::INFINITY, None); centers];
    for (at, (&center, &distance)) in graph.centers.values().iter().zip(graph.center_distances.values()).enumerate() {
        if distance < nearest[center as usize].0 {
            nearest[center as usize] = (distance, Some((at / graph.centers.width()) as u32));
        }
    }
    nearest.into_iter().map(|(_, point)| point).collect()
}

/// A line for each row: its values in all the `tables`, each followed by a tab, and then its label.
fn write_text(output: &Output, tables: &[&Matrix<f32>], labels: Option<&ArrayRef>) -> Result<()> {
    let rows = tables[0].rows();
    let text = |first: usize| -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
        let labels = labels.map(|labels| ArrayFormatter::try_new(labels, &FormatOptions::new())).transpose()?;
        let mut text = String::new();
        for row in first..rows.min(first + RUN) {
            tables.iter().flat_map(|table| table.row(row)).try_for_each(|value| write!(text, "{value:.6}\t"))?;
            labels.iter().try_for_each(|labels| labels.value(row).write(&mut text))?;
            text.push('\n');
        }
        Ok(text)
    };
    let firsts = Vec::from_iter((0..rows).step_by(RUN));
    let written = output.write(|out| {
        firsts.chunks(RUNS).try_for_each(|firsts| {
            let texts: Result<Vec<_>, _> = firsts.par_iter().map(|&first| text(first)).collect();
            let texts = texts.map_err(|error| failed!("cannot write the labels as text: {error}"))?;
            texts.iter().try_for_each(|text| out.write_all(text.as_bytes())).writing(output.path())
        })
    });
    written.map(drop)
}
