//! A job that has met its input, and so knows its plan and its results.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use super::{
    dataset::{Dataset, Facts, remembered},
    results::Results,
    side_files::SideFiles,
};
use crate::{
    Engine,
    artifact::Kind,
    engine::{Plan, StoreCache, StoreRun},
    error::{Result, invalid},
    files::Watched,
    recipe::Hash,
    settings::Job,
    stage::{Operands, Setup, UserInput},
    store::Store,
};

/// How far a job is to go. By default it goes to its results.
#[derive(Clone, Default)]
pub struct Goal<'a> {
    /// Makes only this artifact and those that it needs.
    pub until: Option<Kind>,
    /// Where to copy that artifact.
    pub copy_to: Option<&'a Path>,
    /// These are made even if they are cached.
    pub force: Vec<Kind>,
    /// The artifacts that the caller wants in memory.
    pub keep: Vec<Kind>,
    /// The artifacts that this command has already made for another variant, and need not force again.
    pub fresh: Vec<Hash>,
}

impl Goal<'_> {
    pub(super) fn includes(&self, kind: Kind) -> bool {
        self.until.is_none_or(|until| until.depends_on(kind))
    }
}

pub struct OpenJob<'a> {
    pub dataset: Dataset<'a>,
    pub side_files: SideFiles<'a>,
    /// Every file that is read.
    pub watched: Watched,
    pub facts: Facts,
    pub input_hashes: BTreeMap<UserInput, Hash>,
    pub plan: Plan,
    pub results: Results<'a>,
    /// The artifacts that the goal needs for their own sake.
    pub targets: Vec<Kind>,
}

impl<'a> OpenJob<'a> {
    /// Opens the job, and its view of the store if it has one. A job that `is_dry` makes no store and starts no GPU.
    pub fn new(
        engine: &'a Engine,
        job: &'a Job,
        store: Option<&Store>,
        goal: &Goal,
        is_dry: bool,
    ) -> Result<(Self, Option<StoreCache>)> {
        if let Some(kind) = goal.force.iter().find(|&&kind| !goal.includes(kind)) {
            return Err(invalid!("{} is forced, but the run stops before it: move --until", kind.stage().name));
        }
        let previous = store.map(|store| store.latest_run(job.owner(), job.variant.as_deref())).unwrap_or_default();
        let (dataset, mut side_files, results) = locate_files(engine, job)?;
        if goal.until.is_none() {
            results.check_ownership(&previous)?;
        }
        let known = store.and_then(|store| store.input::<Facts>(dataset.key()?));
        // A pipeline that has run before may only have had its input touched.
        if known.is_none() && previous.steps.is_empty() && !is_dry {
            dataset.warm_up()?;
        }
        let facts = known.clone().map_or_else(|| dataset.examine(), Ok)?;
        let (plan, mut input_hashes) = resolve(job, &dataset, &mut side_files, facts.setup(), store)?;
        if let Some(kind) = goal.force.iter().chain(&goal.until).find(|&&kind| plan.task(kind).is_none()) {
            return Err(invalid!(
                "this pipeline's settings call for no {} step: name another stage",
                kind.stage().name
            ));
        }
        let targets = goal.until.map_or_else(|| results.sources(), |kind| vec![kind]);

        let lease = store.map(|store| match is_dry && !store.exists() {
            true => Err(invalid!("there is no store")),
            false => store.lease().map(Arc::new),
        });
        if let (None, Some(Ok(lease)), Some(key)) = (known, &lease, dataset.key()) {
            // Forgetting costs only hashing again, and a real write will report the cause.
            let _ = lease.remember_input(key, &facts);
        }
        input_hashes.insert(UserInput::Vectors, facts.hash);
        if targets.contains(&Kind::Scores) && dataset.selection.labels.is_some() {
            let hash = || Ok(dataset.classes(None)?.map(|classes| Hash::of(bytemuck::cast_slice(&classes))));
            let hash = remembered(store, dataset.selection, &dataset.watched, hash)?;
            input_hashes.extend(hash.map(|hash| (UserInput::Labels, hash)));
        }
        let watched = dataset.watched.and(&side_files.watched);
        let cache = store.zip(lease).map(|(store, lease)| {
            StoreCache::new(StoreRun {
                store: store.clone(),
                lease,
                previous,
                plan: plan.clone(),
                input_hashes: input_hashes.clone(),
                inputs: watched.clone(),
                forced: goal.force.clone(),
                fresh: goal.fresh.clone(),
            })
        });
        Ok((Self { dataset, side_files, watched, facts, input_hashes, plan, results, targets }, cache))
    }
}

/// Refuses a sweep whose last variant is impossible before its first has run.
pub fn check_jobs(engine: &Engine, jobs: &[Job], store: &Store) -> Result<()> {
    let mut seen = BTreeMap::<Hash, Setup>::new();
    for job in jobs {
        let (dataset, mut side_files, results) = locate_files(engine, job)?;
        results.check_ownership(&store.latest_run(job.owner(), job.variant.as_deref()))?;
        let known =
            dataset.key().and_then(|key| seen.get(&key).cloned().or_else(|| Some(store.input::<Facts>(key)?.setup())));
        let setup = known.map_or_else(|| dataset.setup(), Ok)?;
        seen.extend(dataset.key().map(|key| (key, setup.clone())));
        resolve(job, &dataset, &mut side_files, setup, Some(store))?;
    }
    Ok(())
}

/// An impossible output is refused here, before the input is read.
fn locate_files<'a>(engine: &'a Engine, job: &'a Job) -> Result<(Dataset<'a>, SideFiles<'a>, Results<'a>)> {
    let dataset = Dataset::of_job(engine, job)?;
    let side_files = SideFiles::new(engine, &job.spec, &job.base).map_err(|error| job.locate(error))?;
    let results = Results::new(engine, job, &dataset.watched.and(&side_files.watched))?;
    Ok((dataset, side_files, results))
}

/// Returns the job's plan, and the hashes of its side files.
fn resolve(
    job: &Job,
    dataset: &Dataset,
    side_files: &mut SideFiles,
    mut setup: Setup,
    store: Option<&Store>,
) -> Result<(Plan, BTreeMap<UserInput, Hash>)> {
    let hashes = side_files.examine(Some(dataset), store, &mut setup)?;
    let targets = Vec::from_iter([Kind::Map].into_iter().chain(job.is_scored().then_some(Kind::Scores)));
    let plan = Plan::new(&job.spec.settings, setup, &Operands::default(), &targets);
    Ok((plan.map_err(|error| job.locate(error))?, hashes))
}
