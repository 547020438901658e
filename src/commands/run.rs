//! `run` and `embed`: the stages that are due, and then the results.

use std::collections::BTreeMap;

use super::{
    inputs::FileInputs,
    open_job::{Goal, OpenJob, check_jobs},
    report::CommandReport,
    results::Drafts,
};
use crate::{
    Engine,
    artifact::{Kind, Provenance},
    device::free_in_background,
    engine::{Lineage, StageReport, StoreCache, Targets},
    error::Result,
    files::Output,
    input::Columns,
    mapped::map_file,
    recipe::Hash,
    settings::Job,
    stage::Operands,
    store::Store,
    timing::timed,
};

/// Runs a pipeline's jobs in turn, once all have been checked.
pub fn run_sweep(engine: &Engine, jobs: &[Job], store: &Store, goal: &Goal) -> Result<CommandReport> {
    if jobs.len() > 1 {
        check_jobs(engine, jobs, store)?;
    }
    let mut all = CommandReport::default();
    let mut goal = goal.clone();
    for job in jobs {
        let (report, _) = run(engine, job, Some(store), &goal)?;
        goal.fresh.extend(report.stages.iter().filter(|stage| stage.ran).filter_map(|stage| stage.hash));
        all.stages.extend(report.stages);
        all.results.extend(report.results);
    }
    Ok(all)
}

/// Runs one job. Returns its report, and operands that hold the artifacts in `goal.keep`. Without a store, only the
/// results are written.
pub fn run(engine: &Engine, job: &Job, store: Option<&Store>, goal: &Goal) -> Result<(CommandReport, Operands)> {
    let (mut open, cache) = OpenJob::new(engine, job, store, goal, false)?;
    engine.note(&match &job.variant {
        Some(variant) => format!("variant {variant}: {}", open.facts.summary),
        None => format!("{}: {}", job.input.display(), open.facts.summary),
    });
    let mut operands = Operands::default();
    let stages = match cache {
        None => run_in_memory(engine, &mut open, goal, &mut operands),
        Some(mut cache) => {
            let drafts = compute_in_store(engine, &mut open, goal, &mut cache, &mut operands);
            finish_in_store(job, &mut open, goal, &mut cache, drafts)
        }
    };
    // A changed input explains whatever else went wrong.
    let stages = stages.map_err(|error| open.watched.check_unchanged().err().unwrap_or(error))?;
    let stages = stages.into_iter().map(|stage| StageReport { variant: job.variant.clone(), ..stage }).collect();
    let results = match goal.until {
        None => open.results.paths(),
        Some(_) => vec![goal.copy_to.unwrap_or(job.location()).into()],
    };
    Ok((CommandReport { stages, results }, operands))
}

fn run_in_memory<'a>(
    engine: &'a Engine,
    open: &mut OpenJob<'a>,
    goal: &Goal,
    operands: &mut Operands,
) -> Result<Vec<StageReport>> {
    // The results record the centers' hash. No store knows it here, so the centers and their ancestors stay in memory
    // to be hashed.
    let traced = open.plan.due(&[Kind::Centers], |_| false).into_iter().map(|task| task.stage.makes);
    let targets = Targets { make: open.targets.clone(), load: traced.chain(goal.keep.clone()).collect() };
    let mut inputs = FileInputs::new(engine, Some(&open.dataset), &mut open.side_files, &open.watched);
    inputs.results = Some(&open.results);
    let stages = engine.run(&open.plan, &targets, operands, &mut inputs, &mut ())?;
    let centers =
        Lineage::new(open.input_hashes.clone(), open.facts.shape).trace(&open.plan, operands, Kind::Centers)?;
    let columns = inputs.columns;
    let drafts = draft(open, &open.targets, operands, Some(centers), columns)?;
    open.results.publish(drafts, &BTreeMap::new())?;
    Ok(stages)
}

/// Runs what is due, and drafts the results that are stale while the store is still being written.
fn compute_in_store<'a>(
    engine: &'a Engine,
    open: &mut OpenJob<'a>,
    goal: &Goal,
    cache: &mut StoreCache,
    operands: &mut Operands,
) -> Result<Drafts> {
    let copy = goal.copy_to.map(|path| Output::new(path, &open.watched)).transpose()?;
    if let Some(copy) = &copy {
        copy.check_writable()?;
    }
    let mut inputs = FileInputs::new(engine, Some(&open.dataset), &mut open.side_files, &open.watched);
    inputs.results = goal.until.is_none().then_some(&open.results);
    let targets = Targets { make: open.targets.clone(), load: goal.keep.clone() };
    engine.run(&open.plan, &targets, operands, &mut inputs, cache)?;

    // A target is loaded only if a stale result or the copy is to be made from it.
    let is_needed = |&kind: &Kind| match goal.until {
        None => open.results.staleness(kind, cache.hash(kind), &cache.run.previous).is_some(),
        Some(_) => copy.is_some(),
    };
    let needed = Vec::from_iter(open.targets.iter().copied().filter(is_needed));
    if needed.is_empty() {
        return Ok(Drafts::default());
    }
    // Loading checks an artifact, and makes it again if it is damaged.
    engine.run(&open.plan, &Targets::in_memory(&[&needed[..], &goal.keep].concat()), operands, &mut inputs, cache)?;
    if let Some(copy) = copy {
        let (records, stored) = cache.flush();
        stored?;
        let (record, _) = &records[&needed[0]];
        copy.write_bytes(&map_file(&cache.run.store.object_path(record.output))?)?;
        return Ok(Drafts::default());
    }
    let columns = inputs.columns;
    draft(open, &needed, operands, cache.wait_for_hash(Kind::Centers)?, columns)
}

/// Drafts the results that are made from the `stale` artifacts. The `columns` are read here if they have not been.
fn draft(
    open: &OpenJob,
    stale: &[Kind],
    operands: &Operands,
    centers: Option<Hash>,
    columns: Option<Columns>,
) -> Result<Drafts> {
    open.dataset.free_vectors();
    let columns = match columns {
        None if stale.contains(&Kind::Map) => open.results.columns(&open.dataset, 0)?,
        columns => columns.unwrap_or_default(),
    };
    let tasks = open.plan.due(&[Kind::Map], |_| false).into_iter();
    let settings = tasks.map(|task| (task.stage.name.into(), task.settings.clone())).collect();
    let provenance = Provenance::new(open.facts.hash, open.facts.shape, centers, settings);
    let drafts = timed("export", || open.results.draft(stale, operands, provenance, &columns));
    free_in_background(columns);
    drafts
}

/// Waits for the store, publishes the results and records the run. A run that fails is recorded too, so that it keeps
/// its finished stages, and it leaves earlier results as they were.
fn finish_in_store(
    job: &Job,
    open: &mut OpenJob,
    goal: &Goal,
    cache: &mut StoreCache,
    drafts: Result<Drafts>,
) -> Result<Vec<StageReport>> {
    let (records, stored) = timed("writes", || cache.flush());
    let hashes = BTreeMap::from_iter(records.iter().map(|(&kind, (record, _))| (kind, record.output)));
    let written = drafts.and_then(|drafts| {
        stored?;
        match goal.until {
            None => open.results.publish(drafts, &hashes),
            Some(_) => Ok(BTreeMap::new()),
        }
    });
    let store = &cache.run.store;
    let mut run = store.latest_run(job.owner(), job.variant.as_deref());
    run.input = open.dataset.key();
    run.steps.extend(records.values().map(|(record, _)| (record.recipe.stage.clone(), record.clone())));
    let written = match written {
        Ok(written) => written,
        Err(error) => {
            // The run's own error matters more than a failure to record it.
            let _ = cache.remember(&run);
            return Err(error);
        }
    };
    run.results.extend(written);
    run.steps.retain(|name, _| open.plan.tasks.iter().any(|task| task.stage.name == name));
    cache.remember(&run)?;

    let is_current = |kind| open.results.staleness(kind, hashes.get(&kind).copied(), &run).is_none();
    let current = Vec::from_iter(open.results.sources().into_iter().filter(|&kind| is_current(kind)));
    open.results.update_manifest(&open.facts, records.values().map(|(record, _)| record), &current)?;
    open.results.link_artifacts(store, |kind| Some(&records.get(&kind)?.0));
    let included = records.into_iter().filter(|&(kind, _)| goal.includes(kind));
    Ok(included.map(|(_, (record, ran))| StageReport::recorded(record, ran)).collect())
}
