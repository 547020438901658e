//! Scores for any map.

use std::path::Path;

use serde_json::{Map as Object, Value};

use super::{Origin, Plan, Session, StageReport, finished::Finished, source::Source};
use crate::{
    artifact::{Graph, Map, Space},
    error::Result,
    files::Output,
    input::Classes,
    recipe::json,
    settings::EvaluateSettings,
    stage::{self, Subject},
};

/// The name of the step, in summaries and records.
pub const EVALUATE: &str = "evaluate";
/// What was scored, and then each score.
pub type Scorecard = Object<String, Value>;

pub fn evaluate(session: &Session, origin: &Origin, output: Option<&Path>) -> Result<Scorecard> {
    let (mut source, inputs) = origin.source(session)?;
    let output = output.map(|path| Output::new(path, &inputs)).transpose()?;
    output.iter().try_for_each(Output::check_writable)?;
    let settings = origin.plan.spec.evaluate.resolve(source.shape()?.rows, origin.plan.spec.seed)?;
    let finished = Finished::read(session, origin, &mut source)?;
    let card = score(session, &finished, labels(&source)?.as_deref(), &settings)?.headline;
    output.iter().try_for_each(|output| output.write_bytes(text(&card).as_bytes()).map(drop))?;
    Ok(card)
}

/// The recall of a graph that a plan has just made.
pub fn recall(session: &Session, plan: &Plan, map: &Map, graph: &Graph) -> Result<StageReport> {
    let mut source = Source::new(session, &plan.input, &plan.spec.input.selection, &plan.base)?;
    let (shape, space) = (source.shape()?, plan.spec.choices(source.metric()?).space);
    let finished = Finished {
        vectors: source.vectors()?.clone(),
        space: space.resolve(shape)?,
        positions: map.positions.clone(),
        nearest: None,
        centers: None,
        graph: Some(graph.clone()),
    };
    let mut report = score(session, &finished, None, &plan.spec.evaluate.resolve(shape.rows, plan.spec.seed)?)?;
    report.headline.retain(|name, _| ["sample", "recall"].contains(&name.as_str()));
    Ok(report)
}

/// The report's headline is the whole scorecard.
pub(super) fn score(
    session: &Session,
    finished: &Finished,
    labels: Option<&[u32]>,
    settings: &EvaluateSettings,
) -> Result<StageReport> {
    let Finished { vectors, positions, space: chosen, .. } = finished;
    let fit = || {
        let preparation = Some(chosen.preparation()).filter(|preparation| preparation.is_needed());
        Space::fit(vectors, chosen.metric, preparation.map(|settings| stage::prepare(vectors, &settings)).as_ref())
    };
    let space = &finished.centers.as_ref().map_or_else(fit, |centers| Ok(centers.space.clone()))?;
    let subject = Subject { vectors, space, positions, labels, graph: finished.graph.as_ref() };
    let bench = session.bench(vectors.shape())?;
    let (scores, seconds) = bench.work(EVALUATE, None, |context| stage::evaluate(context, &subject, settings))?;
    let about =
        [("rows", json(&positions.rows())), ("sample", json(&settings.sample)), ("metric", json(&space.metric))];
    // Sampling error is far above the sixth decimal.
    let scores = scores.into_iter().map(|(name, value)| (name, json(&((value * 1e6).round() / 1e6))));
    let headline = about.into_iter().map(|(name, value)| (name.into(), value)).chain(scores).collect();
    Ok(StageReport::of_work(EVALUATE, seconds, bench.backend.name(), headline))
}

/// Each row's class. Labels that are mostly unique, such as measurements, are no classes.
pub(super) fn labels(source: &Source) -> Result<Option<Vec<u32>>> {
    let classes = source.labels()?.map(|labels| Classes::of(&[labels])).transpose()?;
    Ok(classes.filter(|classes| 2 * classes.names.len() <= classes.codes.len()).map(|classes| classes.codes))
}

pub(super) fn text(card: &Scorecard) -> String {
    format!("{:#}\n", json(card))
}
