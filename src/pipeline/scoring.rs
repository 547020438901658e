//! A run's own scores, which are kept in the store like a stage, though they are a report and no table.

use std::{collections::BTreeMap, fs, io::Write};

use super::{
    EVALUATE, Plan, Session, StageReport,
    cache::Cache,
    evaluate::{labels, score, text},
    finished::{Finished, table},
    given::remembered,
    job::Job,
    source::{Facts, Source},
};
use crate::{
    artifact::{
        Centers, Graph, Kind, Map, VECTORS, {self},
    },
    error::{Result, failed},
    export::MapRows,
    files::Output,
    recipe::{Hash, Recipe, json},
    settings::{EvaluateSettings, SpaceSettings},
    store::{Record, Run},
};

/// Rises with each release that changes the scores.
const VERSION: u32 = 1;
pub(super) const SCORES: &str = "scores.json";

pub(super) struct Scoring<'a> {
    plan: &'a Plan,
    cache: &'a Cache,
    facts: Facts,
    space: SpaceSettings,
    settings: EvaluateSettings,
    /// The hash of each of the run's artifacts.
    hashes: BTreeMap<Kind, Hash>,
}

impl<'a> Scoring<'a> {
    /// `None` if the job ends without scores.
    pub fn of(job: &Job<'a>, cache: &'a Cache, hashes: BTreeMap<Kind, Hash>) -> Option<Self> {
        let (facts, space) = (job.facts.clone(), job.settings.quantize.space.clone());
        Some(Self { plan: job.plan, cache, facts, space, settings: job.scoring.clone()?, hashes })
    }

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
    pub fn run(&self, session: &Session, source: &Source, mut run: Run) -> Result<StageReport> {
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
            (VECTORS, Some(self.facts.hash)),
            ("map", self.hashes.get(&Kind::Map).copied()),
            ("labels", self.labels_hash(source)?),
        ];
        let inputs = inputs.into_iter().filter_map(|(name, hash)| Some((name.into(), hash?))).collect();
        Ok(Recipe { stage: EVALUATE.into(), version: VERSION, settings: json(&self.settings), inputs })
    }

    /// Remembered by the files' stamps, so that a cached run reads no labels.
    fn labels_hash(&self, source: &Source) -> Result<Option<Hash>> {
        let selection = &self.plan.spec.input.selection;
        let hash = || Ok(labels(source, None)?.map(|codes| Hash::of(bytemuck::cast_slice(&codes))));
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
    fn compute(&self, session: &Session, source: &Source, recipe: Recipe) -> Result<(Record, Vec<u8>)> {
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
            map: MapRows::new(&table::<Map>(load(Kind::Map)).ok_or_else(lost)?, None),
            centers: table::<Centers>(load(Kind::Centers)),
            graph: table::<Graph>(load(Kind::Graph)),
        };
        let StageReport { headline: mut card, seconds, device, .. } =
            score(session, &finished, labels(source, None)?.as_deref(), &self.settings, source.held())?;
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
