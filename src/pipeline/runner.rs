//! Runs a plan: each step that is due, in order, and then the results.

use std::collections::BTreeMap;

use super::{
    EVALUATE, Goal, Plan, Report, Session, StageReport, State, Step, behind,
    cache::Cache,
    given::NamedFiles,
    job::Job,
    results::Drafts,
    scoring::{SCORES, Scoring},
    session::{Bench, Resume},
    steps::{Lineage, Operands},
};
use crate::{
    artifact::{Artifact, Kind, Map, Provenance, Table},
    error::Result,
    files::Output,
    input::Columns,
    stage,
    store::Store,
};

/// With no store, only the results are written.
pub fn run(session: &Session, plan: &Plan, store: Option<&Store>, goal: &Goal) -> Result<Report> {
    run_keeping(session, plan, store, goal).map(|(report, _)| report)
}

/// Also returns the artifacts that the goal keeps.
pub fn run_keeping(
    session: &Session,
    plan: &Plan,
    store: Option<&Store>,
    goal: &Goal,
) -> Result<(Report, BTreeMap<Kind, Artifact>)> {
    let (job, cache) = Job::open(session, plan, store, goal, false)?;
    let summary = &job.facts.summary;
    session.progress.note(&match &plan.variant {
        Some(variant) => format!("variant {variant}: {summary}"),
        None => format!("{}: {summary}", plan.input.display()),
    });
    let (bench, columns, artifacts, ran) = Default::default();
    let lineage = Lineage::new(job.facts.hash, job.facts.shape);
    let mut runner = Runner { session, goal, job, cache, lineage, bench, columns, artifacts, ran };
    let drafts = runner.advance().and_then(|stale| if stale { runner.draft_results() } else { Ok(Drafts::default()) });
    let inputs = runner.job.source.watched.clone();
    let kept = runner.artifacts.extract_if(.., |kind, _| goal.keep.contains(kind)).collect();
    // A changed input explains whatever else went wrong.
    Ok((runner.finish(drafts).map_err(|error| inputs.check_unchanged().err().unwrap_or(error))?, kept))
}

struct Runner<'a> {
    session: &'a Session,
    goal: &'a Goal<'a>,
    job: Job<'a>,
    cache: Option<Cache>,
    /// Without a store, this gives the centers' hash, which the results record.
    lineage: Lineage,
    bench: Option<Bench<'a>>,
    columns: Option<Columns>,
    /// The artifacts in memory.
    artifacts: BTreeMap<Kind, Artifact>,
    ran: BTreeMap<Kind, StageReport>,
}

impl<'a> Runner<'a> {
    /// Runs steps until none is due. Returns whether the results must be written.
    ///
    /// What is due is found anew after each step, since a cached artifact may turn out to be damaged, and a
    /// step that ran may have made the very bytes from which later steps are cached.
    fn advance(&mut self) -> Result<bool> {
        let copy = self.goal.copy_to.map(|path| Output::new(path, &self.job.source.watched)).transpose()?;
        loop {
            let due = self.due()?;
            self.release(&due);
            if let Some(&step) = due.first() {
                self.session.machine.prepare(Some(self.job.facts.shape));
                if self.load(&step.operands(&self.job.settings))? {
                    let bench = self.bench.clone().map_or_else(|| self.equip(&due, copy.as_ref()), Ok)?;
                    self.compute(step, &bench)?;
                }
            } else if let (Some(copy), Some(step), Some(cache)) = (&copy, self.goal.until, &mut self.cache) {
                if let Some(decoded) = cache.load(step.makes)? {
                    return copy.write_bytes(&decoded.bytes).map(|_| false);
                }
            } else {
                let is_stale =
                    |cache: &Cache| self.job.results.staleness(&cache.previous, cache.hash(Kind::Map)).is_some();
                let wanted = self.goal.until.is_none() && self.cache.as_ref().is_none_or(is_stale);
                if self.load(&self.goal.keep)? && (!wanted || self.load(&[Kind::Map])?) {
                    return Ok(wanted);
                }
            }
        }
    }

    fn due(&mut self) -> Result<Vec<&'static Step>> {
        let states = self.cache.as_mut().map(|cache| cache.survey(&self.goal.targets())).transpose()?;
        let is_due = |step: &Step| match states {
            Some(states) => matches!(states[&step.makes], State::Due(_)),
            None => !self.ran.contains_key(&step.makes),
        };
        Ok(self.job.steps(self.goal).filter(|step| is_due(step)).collect())
    }

    /// Frees what no due step reads.
    fn release(&mut self, due: &[&Step]) {
        let is_needed = |kind: &Kind| {
            *kind == Kind::Map || self.goal.keep.contains(kind) || due.iter().any(|step| step.reads.contains(kind))
        };
        let artifacts = Vec::from_iter(self.artifacts.extract_if(.., |kind, _| !is_needed(kind)));
        let vectors = if due.iter().any(|step| step.reads_vectors) { None } else { self.job.source.take_vectors() };
        if !artifacts.is_empty() || vectors.is_some() {
            behind::free((artifacts, vectors));
        }
    }

    /// Before the first step: finds whatever would fail later, while the GPU starts.
    fn equip(&mut self, due: &[&Step], copy: Option<&Output>) -> Result<Bench<'a>> {
        self.cache.as_ref().map_or(Ok(()), Cache::check_writable)?;
        copy.map_or(Ok(()), Output::check_writable)?;
        let Job { source, facts, settings, .. } = &self.job;
        if due.iter().any(|step| step.reads_vectors) {
            source.vectors()?;
        }
        if self.goal.until.is_none() {
            self.columns = Some(self.job.results.columns(source)?);
        }
        let held = self.session.counted(self.columns.as_ref().map_or(0, Columns::bytes));
        let need = |step: &&Step| Some(stage::need(step.stage, facts.shape, settings)?.beside(self.held_during(step)));
        let scoring = self.job.scoring.iter().map(|scoring| {
            stage::scoring_need(facts.shape, settings.graph.k, settings.layout.dimensions, scoring)
                .beside(source.held())
        });
        let bench =
            self.session.bench(facts.shape, &Vec::from_iter(due.iter().filter_map(need).chain(scoring)), held)?;
        let memory = self.session.host_memory().saturating_sub(held);
        self.columns.iter().try_for_each(|columns| self.job.results.check(facts.shape.rows, columns, memory))?;
        Ok(self.bench.insert(bench).clone())
    }

    /// The memory that decoded vectors take while a step runs.
    fn held_during(&self, step: &Step) -> usize {
        if step.reads_vectors { self.job.source.held() } else { 0 }
    }

    /// Brings artifacts into memory. False if one is damaged, and its step therefore due.
    fn load(&mut self, kinds: &[Kind]) -> Result<bool> {
        let Some(cache) = &mut self.cache else { return Ok(true) };
        for &kind in kinds {
            if !self.artifacts.contains_key(&kind) {
                let Some(decoded) = self.session.timeline.time("load", || cache.load(kind))? else { return Ok(false) };
                self.artifacts.insert(kind, decoded.artifact);
            }
        }
        Ok(true)
    }

    fn compute(&mut self, step: &'static Step, bench: &Bench) -> Result<()> {
        let inputs = self.job.source.watched.clone();
        let pending =
            self.cache.as_ref().map(|cache| cache.prepare(step, &inputs, bench.backend.kind())).transpose()?;
        let vectors = step.reads_vectors.then(|| self.job.source.vectors()).transpose()?;
        let shape = self.job.facts.shape;
        let named = &NamedFiles { session: self.session, source: Some(&self.job.source) }
            .load(step.stage, &self.job.settings)?;
        let operands = Operands { shape, rows: 0..shape.rows, vectors, artifacts: &self.artifacts, named };
        let resume = pending.as_ref().map(|pending| pending as &dyn Resume);
        let computed = bench.less(self.held_during(step)).compute(step, &operands, &self.job.settings, resume)?;

        self.artifacts.insert(step.makes, computed.artifact.clone());
        self.ran.insert(step.makes, StageReport::ran(step, &computed));
        if let Some((cache, pending)) = self.cache.as_mut().zip(pending) {
            for outdated in cache.file(pending, computed, self.session.timeline.clone())? {
                self.artifacts.remove(&outdated);
            }
        } else if Step::making(Kind::Centers).needs(step.makes) {
            self.lineage.add(&computed.artifact, &self.job.settings)?;
        }
        Ok(())
    }

    fn draft_results(&mut self) -> Result<Drafts> {
        let (Job { source, facts, settings, results, .. }, session) = (&self.job, self.session);
        let map = Map::within(&self.artifacts[&Kind::Map]).expect("artifacts are kept under their kind");
        let columns = self.columns.take().map_or_else(|| results.columns(source), Ok)?;
        let unstored = self.lineage.get(Kind::Centers).map(|(hash, _)| *hash);
        let centers = self.cache.as_ref().map_or(Ok(unstored), |cache| cache.wait_for_hash(Kind::Centers))?;
        let provenance = Provenance::new(facts.hash, facts.shape, centers, settings);
        let memory = session.host_memory().saturating_sub(session.counted(columns.bytes()));
        let drafts =
            session.timeline.time("export", || results.draft(map, provenance, &columns, memory, &*session.progress));
        behind::free(columns);
        drafts
    }

    /// Waits for the store, puts the results in place and records the run. A run that fails keeps its
    /// finished steps, and leaves earlier results as they were.
    fn finish(mut self, drafts: Result<Drafts>) -> Result<Report> {
        let (mut stages, mut scored) = (self.ran, None);
        if let Some(cache) = &mut self.cache {
            let (records, stored) = self.session.timeline.time("writes", || cache.flush());
            let map = records.get(&Kind::Map).map(|(record, _)| record.output);
            let written = drafts.and_then(|drafts| match (stored, self.goal.until) {
                (Ok(()), None) => self.job.results.publish(drafts, map, &*self.session.progress),
                (stored, _) => stored.map(|()| BTreeMap::new()),
            });
            let mut run = cache.store.latest_run(self.job.plan.owner(), self.job.plan.variant.as_deref());
            run.input = self.job.source.key();
            run.steps.extend(records.values().map(|(record, _)| (record.recipe.stage.clone(), record.clone())));
            let outcome = written.map(|written| run.results.extend(written));
            if outcome.is_ok() && !self.job.plan.is_scored() {
                run.steps.remove(EVALUATE);
            }
            outcome.and(cache.remember(&run))?;

            let complete = self.job.results.staleness(&run, map).is_none();
            self.job.results.describe(&cache.store, &self.job.facts, &records, complete, &*self.session.progress)?;
            let hashes = records.iter().map(|(&kind, (record, _))| (kind, record.output)).collect();
            let scoring = Scoring::of(&self.job, cache, hashes);
            scored = scoring.map(|scoring| scoring.run(self.session, &self.job.source, run)).transpose()?;
            scored.iter().try_for_each(|scored: &StageReport| self.job.results.add_scores(scored.hash))?;
            let included = records.into_iter().filter(|&(kind, _)| self.goal.includes(Step::making(kind)));
            stages = included.map(|(kind, (record, ran))| (kind, StageReport::recorded(record, ran))).collect();
        } else {
            self.job.results.publish(drafts?, None, &*self.session.progress)?;
        }
        let results = match (self.goal.until, self.goal.copy_to) {
            (None, _) => self
                .job
                .results
                .paths()
                .into_iter()
                .chain(scored.as_ref().map(|_| self.job.plan.location().join(SCORES)))
                .collect(),
            (Some(_), Some(copy)) => vec![copy.into()],
            (Some(_), None) => vec![self.job.plan.location().into()],
        };
        let stages = stages
            .into_values()
            .chain(scored)
            .map(|stage| StageReport { variant: self.job.plan.variant.clone(), ..stage });
        Ok(Report { stages: stages.collect(), results })
    }
}
