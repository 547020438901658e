//! Scores for any map.

use std::path::Path;

use arrow_array::UInt32Array;
use serde_json::{Map as Object, Value};

use super::{Origin, Plan, Session, StageReport, finished::Finished, source::Source};
use crate::{
    artifact::{Graph, Map, Space},
    error::Result,
    export::{MapRows, take_rows},
    files::Output,
    input::Classes,
    recipe::json,
    settings::EvaluateSettings,
    stage::{
        Subject, {self},
    },
};

/// The name of the step, in summaries and records.
pub const EVALUATE: &str = "evaluate";
/// What was scored, and then each score.
pub type Scorecard = Object<String, Value>;

pub fn evaluate(session: &Session, origin: &Origin, output: Option<&Path>) -> Result<Scorecard> {
    let (source, inputs) = origin.source(session)?;
    let output = output.map(|path| Output::new(path, &inputs)).transpose()?;
    output.iter().try_for_each(Output::check_writable)?;
    let resolve = |rows| origin.plan.spec.evaluate.resolve(rows, origin.plan.spec.seed);
    resolve(source.shape()?.rows)?;
    let finished = Finished::read(session, origin, &source)?;
    let labels = labels(&source, finished.map.rows.as_ref())?;
    let card =
        score(session, &finished, labels.as_deref(), &resolve(finished.map.positions.rows())?, source.held())?.headline;
    output.iter().try_for_each(|output| output.write_bytes(text(&card).as_bytes()).map(drop))?;
    Ok(card)
}

/// The recall of a graph that a plan has just made.
pub fn recall(session: &Session, plan: &Plan, map: &Map, graph: &Graph) -> Result<StageReport> {
    let source = Source::new(session, &plan.input, &plan.spec.input.selection, &plan.base)?;
    let (shape, space) = (source.shape()?, plan.spec.choices(source.metric()?).space);
    let finished = Finished {
        vectors: source.vectors()?.clone(),
        space: space.resolve(shape)?,
        map: MapRows::new(map, None),
        centers: None,
        graph: Some(graph.clone()),
    };
    let mut report =
        score(session, &finished, None, &plan.spec.evaluate.resolve(shape.rows, plan.spec.seed)?, source.held())?;
    report.headline.retain(|name, _| ["sample", "recall"].contains(&name.as_str()));
    Ok(report)
}

/// The report's headline is the whole scorecard. `held` bytes of the memory are taken already.
pub(super) fn score(
    session: &Session,
    finished: &Finished,
    labels: Option<&[u32]>,
    settings: &EvaluateSettings,
    held: usize,
) -> Result<StageReport> {
    let Finished { vectors, map: MapRows { positions, .. }, space: chosen, .. } = finished;
    let graph_k = finished.graph.as_ref().map_or(0, |graph| graph.neighbors.width());
    let bench = session.bench(
        vectors.shape(),
        &[stage::scoring_need(vectors.shape(), graph_k, positions.width(), settings)],
        held,
    )?;
    let fit = || {
        let preparation = Some(chosen.preparation()).filter(|preparation| preparation.is_needed());
        Space::fit(vectors, chosen.metric, preparation.map(|settings| stage::prepare(vectors, &settings)).as_ref())
    };
    let space = &finished.centers.as_ref().map_or_else(fit, |centers| Ok(centers.space.clone()))?;
    let subject = Subject { vectors, space, positions, labels, graph: finished.graph.as_ref() };
    let (scores, seconds) = bench.work(EVALUATE, None, |context| stage::evaluate(context, &subject, settings))?;
    let about =
        [("rows", json(&positions.rows())), ("sample", json(&settings.sample)), ("metric", json(&space.metric))];
    // Sampling error is far above the sixth decimal.
    let scores = scores.into_iter().map(|(name, value)| (name, json(&((value * 1e6).round() / 1e6))));
    let headline = about.into_iter().map(|(name, value)| (name.into(), value)).chain(scores).collect();
    Ok(StageReport::of_work(EVALUATE, seconds, bench.backend.name(), headline))
}

/// The class of each row, or of each of some `rows`. Labels that are mostly unique, such as measurements, are no classes.
pub(super) fn labels(source: &Source, rows: Option<&UInt32Array>) -> Result<Option<Vec<u32>>> {
    let labels = source.selection.labels.as_ref().map(|_| source.input()?.labels()).transpose()?.flatten();
    let labels = labels.map(|labels| rows.map_or(Ok(labels.clone()), |rows| take_rows(&labels, rows))).transpose()?;
    let classes = labels.map(|labels| Classes::of(&[labels])).transpose()?;
    Ok(classes.filter(|classes| 2 * classes.names.len() <= classes.codes.len()).map(|classes| classes.codes))
}

pub(super) fn text(card: &Scorecard) -> String {
    format!("{:#}\n", json(card))
}
