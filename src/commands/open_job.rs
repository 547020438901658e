//! Opens a job: examines its input, and resolves its plan and its results.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use super::{
    dataset::{Dataset, InputFacts},
    memo::memoized,
    results::ResultFiles,
    side_files::SideFiles,
};
use crate::{
    Engine,
    artifact::Kind,
    engine::{Plan, StoreCache, StoreRun},
    error::{Result, invalid},
    files::WatchedFiles,
    recipe::Hash,
    settings::Job,
    stage::{Operands, Setup, UserInput},
    store::Store,
};

/// Says how far a job is to go. By default it runs every stage and writes its results.
#[derive(Clone, Default)]
pub struct Goal<'a> {
    /// If this is set, only this artifact and those that it needs are made, and no results are written.
    pub until: Option<Kind>,
    /// That artifact is also copied to this file.
    pub copy_to: Option<&'a Path>,
    /// These artifacts are computed even if they are cached.
    pub force: Vec<Kind>,
    /// These artifacts are handed back to the caller in memory.
    pub keep: Vec<Kind>,
    /// This command has already computed the artifacts with these hashes for another variant, so they are not forced
    /// again.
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
    /// This covers every file of the user that the job reads.
    pub watched: WatchedFiles,
    pub facts: InputFacts,
    pub input_hashes: BTreeMap<UserInput, Hash>,
    pub plan: Plan,
    pub results: ResultFiles<'a>,
    /// The goal needs these artifacts for their own sake, and not only on the way to others.
    pub targets: Vec<Kind>,
}

impl<'a> OpenJob<'a> {
    /// Opens the job, and a cache in the `store` if there is one. A dry run creates no store and starts no GPU.
    pub fn new(
        engine: &'a Engine,
        job: &'a Job,
        store: Option<&Store>,
        goal: &Goal,
        is_dry_run: bool,
    ) -> Result<(Self, Option<StoreCache>)> {
        if let Some(kind) = goal.force.iter().find(|&&kind| !goal.includes(kind)) {
            return Err(invalid!("{} is forced, but the run stops before it: move --until", kind.stage().name));
        }
        let previous = store.map(|store| store.latest_run(job.owner(), job.variant.as_deref())).unwrap_or_default();
        let (dataset, mut side_files, results) = locate_files(engine, job)?;
        if goal.until.is_none() {
            results.check_ownership(&previous)?;
        }
        let known = store.and_then(|store| store.input::<InputFacts>(dataset.key()?));
        // The GPU starts while the input is hashed, unless the pipeline has run before. Its input may then only have
        // been touched, and no stage may be due.
        if known.is_none() && previous.steps.is_empty() && !is_dry_run {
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

        // Failing to get a lease matters only once something must be written.
        let lease = store.map(|store| {
            if is_dry_run && !store.exists() { Err(invalid!("there is no store")) } else { store.lease().map(Arc::new) }
        });
        // The key comes last, since for a file in memory it takes a hash of all its bytes.
        if let (None, Some(Ok(lease))) = (known, &lease)
            && let Some(key) = dataset.key()
        {
            // If this fails, the next run merely hashes the input again. The first write that matters reports the
            // cause.
            let _ = lease.remember_input(key, &facts);
        }
        input_hashes.insert(UserInput::Vectors, facts.hash);
        if targets.contains(&Kind::Scores) && dataset.selection.labels.is_some() {
            let hash = || Ok(dataset.classes(None)?.map(|classes| Hash::of(bytemuck::cast_slice(&classes))));
            let hash = memoized(store, dataset.selection, &dataset.watched, hash)?;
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

/// Checks every job of a sweep before the first one runs, so that a bad variant does not fail after the others have
/// run.
pub fn check_jobs(engine: &Engine, jobs: &[Job], store: &Store) -> Result<()> {
    // Variants mostly share their input, whose header is then read only once.
    let mut seen = BTreeMap::<Hash, Setup>::new();
    for job in jobs {
        let (dataset, mut side_files, results) = locate_files(engine, job)?;
        results.check_ownership(&store.latest_run(job.owner(), job.variant.as_deref()))?;
        let known = dataset
            .key()
            .and_then(|key| seen.get(&key).cloned().or_else(|| Some(store.input::<InputFacts>(key)?.setup())));
        let setup = known.map_or_else(|| dataset.setup(), Ok)?;
        seen.extend(dataset.key().map(|key| (key, setup.clone())));
        resolve(job, &dataset, &mut side_files, setup, Some(store))?;
    }
    Ok(())
}

/// Finds a job's input files and names its results. An impossible output is refused here, before the input is read.
fn locate_files<'a>(engine: &'a Engine, job: &'a Job) -> Result<(Dataset<'a>, SideFiles<'a>, ResultFiles<'a>)> {
    let dataset = Dataset::of_job(engine, job)?;
    let side_files = SideFiles::new(engine, &job.spec, &job.base).map_err(|error| job.with_source_line(error))?;
    let results = ResultFiles::new(engine, job, &dataset.watched.and(&side_files.watched))?;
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
    Ok((plan.map_err(|error| job.with_source_line(error))?, hashes))
}
