//! Runs a plan: each step that is due, in order, and then the results.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use super::{
    Plan, Report, STEPS, Session, StageReport, State, Step, behind,
    cache::Cache,
    evaluate::{SCORES, Scoring},
    results::Results,
    session::{Bench, Resume},
    source::{Facts, Source},
    steps::Operands,
};
use crate::{
    artifact::{Artifact, Kind, Map, Table},
    error::{Result, invalid},
    files::{Draft, Output},
    input::Columns,
    recipe::{Hash, Recipe},
    settings::{EvaluateSettings, Settings},
    store::Store,
};

/// How far to go. By default, to the results.
#[derive(Clone, Default)]
pub struct Goal<'a> {
    /// Run only this step and those that it needs.
    pub until: Option<&'static Step>,
    /// Where to copy that step's artifact.
    pub copy_to: Option<&'a Path>,
    /// Run these even if they are cached.
    pub force: Vec<&'static Step>,
    /// The artifacts that the caller wants in memory.
    pub keep: Vec<Kind>,
    /// The artifacts that this command has already made for another variant, and need not force again.
    pub fresh: Vec<Hash>,
}

/// What a run would do.
pub struct Forecast {
    pub steps: Vec<Foreseen>,
    /// Why the results would be written, if they would.
    pub export: Option<String>,
    /// The same for the scores, where the run ends with them.
    pub scores: Option<Option<String>>,
}

pub struct Foreseen {
    pub step: &'static Step,
    pub state: State,
    /// The same in any two plans that share this step, whether or not it has run.
    pub identity: Hash,
    /// With the identities of the steps that it reads in place of their results' hashes.
    pub recipe: Recipe,
}

impl Goal<'_> {
    fn includes(&self, step: &Step) -> bool {
        self.until.is_none_or(|until| until.needs(step.makes))
    }

    /// The steps wanted for their own sake.
    fn targets(&self) -> Vec<&'static Step> {
        let is_last = |step: &&Step| !STEPS.iter().any(|other| other.reads.contains(&step.makes));
        let last = self.until.map_or_else(|| STEPS.iter().filter(is_last).collect(), |until| vec![until]);
        last.into_iter().chain(self.keep.iter().map(|&kind| Step::making(kind))).collect()
    }
}

pub fn forecast(session: &Session, plan: &Plan, store: &Store, goal: &Goal) -> Result<Forecast> {
    let Runner { cache, results, settings, scoring, facts, source, .. } =
        Runner::new(session, plan, Some(store), goal, true)?;
    let mut cache = cache.expect("a store was given");
    let states = cache.survey(&goal.targets())?;
    let mut steps: Vec<Foreseen> = Vec::new();
    for step in STEPS.iter().filter(|step| goal.includes(step) && step.is_wanted(&settings)) {
        let identity_of =
            |kind| steps.iter().find(|earlier| earlier.step.makes == kind).map(|earlier| earlier.identity);
        let recipe = step.recipe(&settings, facts.hash, identity_of);
        steps.push(Foreseen { step, state: states[&step.makes].clone(), identity: recipe.key(), recipe });
    }
    let export = results.staleness(&cache.previous, cache.hash(Kind::Map)).filter(|_| goal.until.is_none());
    let hashes = STEPS.iter().filter_map(|step| Some((step.makes, cache.hash(step.makes)?))).collect();
    let scoring = scoring.map(|own| Scoring {
        plan,
        cache: &cache,
        facts: &facts,
        space: &settings.quantize.space,
        settings: own,
        hashes,
    });
    Ok(Forecast { steps, export, scores: scoring.map(|scoring| scoring.staleness(&source)).transpose()? })
}

/// Refuses a sweep whose last variant is impossible before its first has run.
pub fn check_plans(session: &Session, plans: &[Plan], store: &Store) -> Result<()> {
    let mut seen = BTreeMap::new();
    for plan in plans {
        let source = Source::new(session, &plan.input, &plan.spec.input.selection, &plan.base)?;
        Results::new(plan, &source.watched)?;
        let known = source.key().and_then(|key| {
            seen.get(&key).copied().or_else(|| store.input(key).map(|facts: Facts| (facts.shape, facts.metric)))
        });
        let (shape, metric) =
            known.map_or_else(|| source.shape().and_then(|shape| Ok((shape, source.metric()?))), Ok)?;
        seen.extend(source.key().map(|key| (key, (shape, metric))));
        plan.resolve(shape, metric, Some(store))?;
        plan.scoring(shape.rows)?;
    }
    Ok(())
}

/// With no store, nothing is hashed and only the results are written.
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
    let mut runner = Runner::new(session, plan, store, goal, false)?;
    let summary = &runner.facts.summary;
    session.progress.note(&match &plan.variant {
        Some(variant) => format!("variant {variant}: {summary}"),
        None => format!("{}: {summary}", plan.input.display()),
    });
    let drafts = runner.advance().and_then(|stale| if stale { runner.draft_results() } else { Ok(Vec::new()) });
    let inputs = runner.source.watched.clone();
    let kept = runner.artifacts.extract_if(.., |kind, _| goal.keep.contains(kind)).collect();
    // A changed input explains whatever else went wrong.
    Ok((runner.finish(drafts).map_err(|error| inputs.check_unchanged().err().unwrap_or(error))?, kept))
}

struct Runner<'a> {
    session: &'a Session,
    plan: &'a Plan,
    goal: &'a Goal<'a>,
    source: Source<'a>,
    facts: Facts,
    settings: Settings,
    scoring: Option<EvaluateSettings>,
    results: Results<'a>,
    cache: Option<Cache>,
    bench: Option<Bench<'a>>,
    columns: Option<Columns>,
    /// The artifacts in memory.
    artifacts: BTreeMap<Kind, Artifact>,
    ran: BTreeMap<Kind, StageReport>,
}

impl<'a> Runner<'a> {
    fn new(session: &'a Session, plan: &'a Plan, store: Option<&Store>, goal: &'a Goal, dry: bool) -> Result<Self> {
        if let Some(step) = goal.force.iter().find(|step| !goal.includes(step)) {
            return Err(invalid!("{} is forced, but the run stops before it: move --until", step.name()));
        }
        let previous = store.map(|store| store.latest_run(plan.owner(), plan.variant.as_deref())).unwrap_or_default();
        let mut source = Source::new(session, &plan.input, &plan.spec.input.selection, &plan.base)?;
        let remembered = store.zip(source.key()).and_then(|(store, key)| store.input::<Facts>(key));
        Results::new(plan, &source.watched)?;
        let is_new = remembered.is_none();
        let facts = match remembered {
            Some(facts) => facts,
            None => {
                // A pipeline that has run before may only have had its input touched.
                if previous.steps.is_empty() && !dry {
                    session.machine.prepare(None);
                    session.machine.prepare(Some(source.shape()?));
                }
                source.examine(store.is_some())?
            }
        };
        let (settings, named_files) = plan.resolve(facts.shape, facts.metric, store)?;
        let scoring = plan.scoring(facts.shape.rows)?.filter(|_| goal.until.is_none());
        source.watched = source.watched.and(&named_files);
        let results = Results::new(plan, &source.watched)?;
        if let Some(step) = goal.force.iter().chain(&goal.until).find(|step| !step.is_wanted(&settings)) {
            return Err(invalid!("this pipeline's settings call for no {} step: name another stage", step.name()));
        }
        let cache = store.map(|store| {
            let absent = dry && !store.exists();
            let lease = if absent { Err(invalid!("there is no store")) } else { store.lease().map(Arc::new) };
            if let (true, Ok(lease), Some(key)) = (is_new, &lease, source.key()) {
                // Forgetting costs only hashing again, and a real write will report the cause.
                let _ = lease.remember_input(key, &facts);
            }
            Cache::new(store.clone(), lease, previous, facts.clone(), settings.clone(), goal)
        });
        let (bench, columns, artifacts, ran) = Default::default();
        Ok(Self {
            session,
            plan,
            goal,
            source,
            facts,
            settings,
            scoring,
            results,
            cache,
            bench,
            columns,
            artifacts,
            ran,
        })
    }

    /// Runs steps until none is due. Returns whether the results must be written.
    ///
    /// What is due is found anew after each step, since a cached artifact may turn out to be damaged, and a
    /// step that ran may have made the very bytes from which later steps are cached.
    fn advance(&mut self) -> Result<bool> {
        let copy = self.goal.copy_to.map(|path| Output::new(path, &self.source.watched)).transpose()?;
        loop {
            let due = self.due()?;
            self.release(&due);
            if let Some(&step) = due.first() {
                self.session.machine.prepare(Some(self.facts.shape));
                if self.load(&step.operands(&self.settings))? {
                    let bench = self.bench.map_or_else(|| self.equip(&due, copy.as_ref()), Ok)?;
                    self.compute(step, bench)?;
                }
            } else if let (Some(copy), Some(step), Some(cache)) = (&copy, self.goal.until, &mut self.cache) {
                if let Some(decoded) = cache.load(step.makes)? {
                    return copy.write_bytes(&decoded.bytes).map(|_| false);
                }
            } else {
                let is_stale = |cache: &Cache| self.results.staleness(&cache.previous, cache.hash(Kind::Map)).is_some();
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
        Ok(STEPS
            .iter()
            .filter(|step| self.goal.includes(step) && step.is_wanted(&self.settings) && is_due(step))
            .collect())
    }

    /// Frees what no due step reads.
    fn release(&mut self, due: &[&Step]) {
        let is_needed = |kind: &Kind| {
            *kind == Kind::Map || self.goal.keep.contains(kind) || due.iter().any(|step| step.reads.contains(kind))
        };
        let artifacts = Vec::from_iter(self.artifacts.extract_if(.., |kind, _| !is_needed(kind)));
        let vectors = if due.iter().any(|step| step.reads_vectors) { None } else { self.source.take_vectors() };
        if !artifacts.is_empty() || vectors.is_some() {
            behind::free((artifacts, vectors));
        }
    }

    /// Before the first step: finds whatever would fail later, while the GPU starts.
    fn equip(&mut self, due: &[&Step], copy: Option<&Output>) -> Result<Bench<'a>> {
        self.cache.as_ref().map_or(Ok(()), Cache::check_writable)?;
        copy.map_or(Ok(()), Output::check_writable)?;
        if self.goal.until.is_none() {
            self.results.check(self.columns.insert(self.source.columns()?))?;
        }
        if due[0].reads_vectors {
            self.source.vectors()?;
        }
        Ok(*self.bench.insert(self.session.equip(self.facts.shape, &self.settings, due)?))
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

    fn compute(&mut self, step: &'static Step, bench: Bench) -> Result<()> {
        let inputs = self.source.watched.clone();
        let pending =
            self.cache.as_ref().map(|cache| cache.prepare(step, &inputs, bench.backend.kind())).transpose()?;
        let vectors = step.reads_vectors.then(|| self.source.vectors()).transpose()?;
        let shape = self.facts.shape;
        let operands = Operands { shape, rows: 0..shape.rows, vectors, artifacts: &self.artifacts };
        let resume = pending.as_ref().map(|pending| pending as &dyn Resume);
        let computed = bench.compute(step, &operands, &self.settings, resume)?;

        self.artifacts.insert(step.makes, computed.artifact.clone());
        self.ran.insert(step.makes, StageReport::ran(step, &computed));
        if let Some((cache, pending)) = self.cache.as_mut().zip(pending) {
            for outdated in cache.file(pending, computed, self.session.timeline.clone())? {
                self.artifacts.remove(&outdated);
            }
        }
        Ok(())
    }

    fn draft_results(&mut self) -> Result<Vec<Draft>> {
        let map = Map::within(&self.artifacts[&Kind::Map]).expect("artifacts are kept under their kind");
        let columns = self.columns.take().map_or_else(|| self.source.columns(), Ok)?;
        let drafts =
            self.session.timeline.time("export", || self.results.draft(map, &columns, &*self.session.progress));
        behind::free(columns);
        drafts
    }

    /// Waits for the store, puts the results in place and records the run. A run that fails keeps its
    /// finished steps, and leaves earlier results as they were.
    fn finish(mut self, drafts: Result<Vec<Draft>>) -> Result<Report> {
        let (mut stages, mut scored) = (self.ran, None);
        if let Some(cache) = &mut self.cache {
            let (records, stored) = self.session.timeline.time("writes", || cache.flush());
            let map = records.get(&Kind::Map).map(|(record, _)| record.output);
            let written = drafts.and_then(|drafts| stored.and_then(|()| self.results.publish(drafts, map)));
            let mut run = cache.store.latest_run(self.plan.owner(), self.plan.variant.as_deref());
            run.input = self.source.key();
            run.steps.extend(records.values().map(|(record, _)| (record.recipe.stage.clone(), record.clone())));
            let outcome = written.map(|written| run.results.extend(written));
            if outcome.is_ok() && self.goal.until.is_none() {
                self.results.retire(&mut run, self.scoring.is_some(), &*self.session.progress);
            }
            outcome.and(cache.remember(&run))?;

            let complete = self.results.staleness(&run, map).is_none();
            self.results.describe(&cache.store, &self.facts, &records, complete, &*self.session.progress)?;
            if let Some(settings) = self.scoring {
                let hashes = records.iter().map(|(&kind, (record, _))| (kind, record.output)).collect();
                let space = &self.settings.quantize.space;
                let scoring = Scoring { plan: self.plan, cache, facts: &self.facts, space, settings, hashes };
                scored = Some(scoring.run(self.session, &mut self.source, run)?);
            }
            let included = records.into_iter().filter(|&(kind, _)| self.goal.includes(Step::making(kind)));
            stages = included.map(|(kind, (record, ran))| (kind, StageReport::recorded(record, ran))).collect();
        } else {
            self.results.publish(drafts?, None)?;
        }
        let results = match (self.goal.until, self.goal.copy_to) {
            (None, _) => self
                .results
                .paths()
                .into_iter()
                .chain(scored.as_ref().map(|_| self.plan.location().join(SCORES)))
                .collect(),
            (Some(_), Some(copy)) => vec![copy.into()],
            (Some(_), None) => vec![self.plan.location().into()],
        };
        let stages =
            stages.into_values().chain(scored).map(|stage| StageReport { variant: self.plan.variant.clone(), ..stage });
        Ok(Report { stages: stages.collect(), results })
    }
}
