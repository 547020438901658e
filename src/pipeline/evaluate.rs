//! Scores for any map, and for a run's own through the store.

use std::{collections::BTreeMap, fs, io::Write, path::Path};

use serde_json::{Map as Object, Value};

use super::{
    Origin, Plan, Session, StageReport,
    cache::Cache,
    finished::{Finished, table},
    given::remembered,
    source::{Facts, Source},
};
use crate::{
    artifact::{self, Centers, Graph, Kind, Map, Space, VECTORS},
    error::{Result, failed},
    files::Output,
    input::Classes,
    recipe::{Hash, Recipe, json},
    settings::{EvaluateSettings, SpaceSettings},
    stage::{self, Subject},
    store::{Record, Run},
};

/// The name of the step, in summaries and records.
pub const EVALUATE: &str = "evaluate";
/// Rises with each release that changes the scores.
const VERSION: u32 = 1;
pub(super) const SCORES: &str = "scores.json";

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
fn score(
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
fn labels(source: &Source) -> Result<Option<Vec<u32>>> {
    let classes = source.labels()?.map(|labels| Classes::of(&[labels])).transpose()?;
    Ok(classes.filter(|classes| 2 * classes.names.len() <= classes.codes.len()).map(|classes| classes.codes))
}

fn text(card: &Scorecard) -> String {
    format!("{:#}\n", json(card))
}

/// The scoring that ends a run. It is kept in the store like a stage, though its result is a report and no table.
pub(super) struct Scoring<'a> {
    pub plan: &'a Plan,
    pub cache: &'a Cache,
    pub facts: &'a Facts,
    pub space: &'a SpaceSettings,
    pub settings: EvaluateSettings,
    /// The hash of each of the run's artifacts.
    pub hashes: BTreeMap<Kind, Hash>,
}

impl Scoring<'_> {
    /// Why the scores would be computed or written, if they would.
    pub fn staleness(&self, source: &Source) -> Result<Option<String>> {
        if !self.hashes.contains_key(&Kind::Map) {
            return Ok(Some("after layout".into()));
        }
        Ok(match self.cached(&self.recipe(source)?) {
            None => Some("not yet scored with these labels and settings".into()),
            Some((_, report)) => {
                (!self.is_written(&report)).then(|| format!("{SCORES} is missing or from another map"))
            }
        })
    }

    /// Brings the report up to date. The store keeps it as a part of `run`.
    pub fn run(&self, session: &Session, source: &mut Source, mut run: Run) -> Result<StageReport> {
        let recipe = self.recipe(source)?;
        let cached = self.cached(&recipe);
        let ran = cached.is_none();
        let (record, report) = cached.map_or_else(|| self.compute(session, source, recipe), Ok)?;
        self.cache.lease.iter().for_each(|lease| lease.pin(&record));
        if !self.is_written(&report) {
            Output::new(&self.plan.location().join(SCORES), &source.watched)?.write_bytes(&report)?;
        }
        if run.steps.insert(EVALUATE.into(), record.clone()).as_ref() != Some(&record) {
            self.cache.lease.iter().try_for_each(|lease| lease.remember_run(&run))?;
        }
        Ok(StageReport::recorded(record, ran))
    }

    fn is_written(&self, report: &[u8]) -> bool {
        fs::read(self.plan.location().join(SCORES)).is_ok_and(|written| written == report)
    }

    /// The map's hash stands for its centers and graph too, since its metadata names them.
    fn recipe(&self, source: &Source) -> Result<Recipe> {
        let inputs = [
            (VECTORS, self.facts.hash),
            ("map", self.hashes.get(&Kind::Map).copied()),
            ("labels", self.labels_hash(source)?),
        ];
        let inputs = inputs.into_iter().filter_map(|(name, hash)| Some((name.into(), hash?))).collect();
        Ok(Recipe { stage: EVALUATE.into(), version: VERSION, settings: json(&self.settings), inputs })
    }

    /// Remembered by the files' stamps, so that a cached run reads no labels.
    fn labels_hash(&self, source: &Source) -> Result<Option<Hash>> {
        let selection = &self.plan.spec.input.selection;
        let hash = || Ok(labels(source)?.map(|codes| Hash::of(bytemuck::cast_slice(&codes))));
        selection
            .labels
            .as_ref()
            .map_or(Ok(None), |_| remembered(Some(&self.cache.store), selection, &source.watched, hash))
    }

    fn cached(&self, recipe: &Recipe) -> Option<(Record, Vec<u8>)> {
        let record = self.cache.store.record(recipe)?;
        self.cache.store.object(record.output).map(|report| (record, report.to_vec()))
    }

    /// Centers and a graph that have been collected are not made again: the report then has no recall.
    fn compute(&self, session: &Session, source: &mut Source, recipe: Recipe) -> Result<(Record, Vec<u8>)> {
        let lease = self.cache.lease.clone()?;
        session.machine.prepare(Some(self.facts.shape));
        let load = |kind: Kind| {
            session
                .timeline
                .time("load", || artifact::decode(self.cache.store.object(*self.hashes.get(&kind)?)?).ok()?)
        };
        let lost = || failed!("the map in the store is damaged: run again with --force layout");
        let finished = Finished {
            vectors: source.vectors()?.clone(),
            space: self.space.clone(),
            positions: table::<Map>(load(Kind::Map)).ok_or_else(lost)?.positions,
            nearest: None,
            centers: table::<Centers>(load(Kind::Centers)),
            graph: table::<Graph>(load(Kind::Graph)),
        };
        let StageReport { headline: mut card, seconds, device, .. } =
            score(session, &finished, labels(source)?.as_deref(), &self.settings)?;
        source.watched.check_unchanged()?;

        let report = text(&card).into_bytes();
        let k = self.settings.k[self.settings.k.len() / 2];
        let headline = [format!("nn{k}"), format!("trust{k}"), format!("acc{k}"), "global".into()];
        card.retain(|name, _| headline.contains(name));
        let (draft, bytes) = lease.draft(|out| out.write_all(&report))?;
        let record = Record { recipe, output: Hash::of(&report), bytes, device, seconds, headline: card };
        lease.publish(draft, &record)?;
        Ok((record, report))
    }
}
