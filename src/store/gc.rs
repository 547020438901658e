//! Garbage collection, which marks what running jobs, current runs and checkpoints use, and then sweeps the rest.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::Serialize;

use super::{
    Record, Run, Store, checkpoint,
    directory::{Bucket, StoredFile},
};
use crate::{
    error::Result,
    files::TempFile,
    recipe::{Hash, Recipe},
};

/// An interrupted stage can be resumed for this long, unless the policy names another age.
const CHECKPOINT_LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The policy says which unused objects are removed. With no limit, all of them are. With both limits, an object is
/// removed if either limit calls for it.
#[derive(Clone, Copy, Debug, Default)]
pub struct GcPolicy {
    pub older_than: Option<Duration>,
    /// The least recently used objects are removed first, until the store is no larger than this.
    pub max_bytes: Option<u64>,
    pub dry_run: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct GcReport {
    /// This lists the removed objects, checkpoints and temporary files, but not the records that were removed with
    /// them.
    pub removed: Vec<RemovedFile>,
    pub freed_bytes: u64,
    pub kept_bytes: u64,
}

#[derive(Debug, Serialize)]
pub struct RemovedFile {
    pub path: PathBuf,
    pub bytes: u64,
    /// This is the name of the stage that made the file, or else `checkpoint` or `leftover`.
    pub what: String,
}

struct RecordFile {
    file: StoredFile,
    /// A damaged file has no record.
    record: Option<Record>,
}

struct GarbageCollector<'a> {
    store: &'a Store,
    policy: GcPolicy,
    /// These are the hashes of the objects that must stay, and the keys of the recipes whose checkpoints are pinned.
    used: BTreeSet<Hash>,
    report: GcReport,
}

impl Store {
    /// Removes what nothing uses, as far as the `policy` allows. `is_current` tells whether a run's owner, and the
    /// variant in it, still exist.
    pub fn collect(&self, policy: GcPolicy, is_current: impl FnMut(&Path, Option<&str>) -> bool) -> Result<GcReport> {
        let _exclusive = self.locked(File::lock);
        let mut collector =
            GarbageCollector { store: self, policy, used: BTreeSet::new(), report: GcReport::default() };
        // A job pins an object before publishing it, and records its run before ending its lease. Reading
        // in the reverse order therefore misses nothing, with or without the lock.
        let objects = self.entries(Bucket::Objects);
        let record_files = self.entries(Bucket::Recipes);
        collector.mark_jobs()?;
        collector.mark_runs(is_current)?;
        collector.mark_checkpoints()?;
        let read = |file: StoredFile| RecordFile { file, record: self.read(file.bucket, file.name) };
        let records = Vec::from_iter(record_files.into_iter().map(read));
        collector.remove_objects(objects, &records)?;
        collector.remove_records(&records)?;
        Ok(collector.report)
    }
}

impl GarbageCollector<'_> {
    /// Marks what the running jobs have pinned, and removes the temporary files of dead jobs.
    fn mark_jobs(&mut self) -> Result<()> {
        for folder in ["leases", "tmp"] {
            for path in TempFile::list(&self.store.folder(folder)) {
                if let Some(claim) = TempFile::claim_abandoned(&path) {
                    self.remove_and_report(path, claim.metadata().map_or(0, |file| file.len()), "leftover")?;
                } else if folder == "leases" {
                    let pins = fs::read_to_string(path).unwrap_or_default();
                    self.used.extend(pins.lines().filter_map(|line| line.parse::<Hash>().ok()));
                }
            }
        }
        Ok(())
    }

    /// Marks the objects of the current runs. Removes the other runs, and the facts about inputs that no current run
    /// has.
    fn mark_runs(&mut self, mut is_current: impl FnMut(&Path, Option<&str>) -> bool) -> Result<()> {
        let mut inputs = BTreeSet::new();
        for entry in self.store.entries(Bucket::Runs) {
            match self.store.read::<Run>(entry.bucket, entry.name) {
                Some(run) if is_current(&self.store.root().join(&run.owner), run.variant.as_deref()) => {
                    self.used.extend(run.steps.values().map(|record| record.output));
                    inputs.extend(run.input);
                }
                _ => self.remove(entry)?,
            }
        }
        for entry in self.store.entries(Bucket::Inputs) {
            if !inputs.contains(&entry.name) {
                self.remove(entry)?;
            }
        }
        Ok(())
    }

    /// Keeps each checkpoint that is pinned or can still be resumed, and marks the inputs of its stage. Removes the
    /// others.
    fn mark_checkpoints(&mut self) -> Result<()> {
        for entry in self.store.entries(Bucket::Checkpoints) {
            let path = self.store.path(entry.bucket, entry.name);
            let expired = age(entry.modified) > self.policy.older_than.unwrap_or(CHECKPOINT_LIFETIME);
            let is_finished =
                |recipe: &Recipe| self.store.record(recipe).is_some_and(|record| self.store.holds(&record));
            match checkpoint::recipe_of(&path) {
                Some(recipe) if self.used.contains(&recipe.key()) || !(expired || is_finished(&recipe)) => {
                    self.used.extend(recipe.inputs.values());
                    self.report.kept_bytes += entry.bytes;
                }
                _ => self.remove_and_report(path, entry.bytes, "checkpoint")?,
            }
        }
        Ok(())
    }

    /// Removes the unmarked objects that the policy calls for, oldest first, and marks the rest.
    fn remove_objects(&mut self, mut objects: Vec<StoredFile>, records: &[RecordFile]) -> Result<()> {
        let makers: BTreeMap<_, _> =
            records.iter().filter_map(|maker| Some((maker.record.as_ref()?.output, maker))).collect();
        for object in &mut objects {
            // Each use of an object touches its record, and not the object itself.
            if let Some(maker) = makers.get(&object.name) {
                object.modified = maker.file.modified;
            }
            self.report.kept_bytes += object.bytes;
        }
        objects.sort_by_key(|object| object.modified);
        let GcPolicy { older_than, max_bytes, .. } = self.policy;
        for object in objects {
            let unwanted = (older_than.is_none() && max_bytes.is_none())
                || older_than.is_some_and(|limit| age(object.modified) > limit)
                || max_bytes.is_some_and(|limit| self.report.kept_bytes > limit);
            if unwanted && !self.used.contains(&object.name) {
                let record = makers.get(&object.name).and_then(|maker| maker.record.as_ref());
                let what = record.map_or("leftover", |record| &record.recipe.stage);
                self.remove_and_report(self.store.object_path(object.name), object.bytes, what)?;
                self.report.kept_bytes -= object.bytes;
            } else {
                self.used.insert(object.name);
            }
        }
        Ok(())
    }

    /// Removes the records that lead to no kept object. The records of a kept object's ancestors stay, because the
    /// object is found by following them from the input.
    fn remove_records(&mut self, records: &[RecordFile]) -> Result<()> {
        // The marks spread from outputs to inputs until a pass adds none.
        let mut marked = 0;
        while marked != self.used.len() {
            marked = self.used.len();
            for record in records.iter().filter_map(|entry| entry.record.as_ref()) {
                if self.used.contains(&record.output) {
                    self.used.extend(record.recipe.inputs.values());
                }
            }
        }
        for RecordFile { file, record } in records {
            if !record.as_ref().is_some_and(|record| self.used.contains(&record.output)) {
                self.remove(*file)?;
            }
        }
        Ok(())
    }

    fn remove(&self, entry: StoredFile) -> Result<()> {
        if self.policy.dry_run { Ok(()) } else { self.store.remove(&self.store.path(entry.bucket, entry.name)) }
    }

    fn remove_and_report(&mut self, path: PathBuf, bytes: u64, what: &str) -> Result<()> {
        if !self.policy.dry_run {
            self.store.remove(&path)?;
        }
        self.report.freed_bytes += bytes;
        self.report.removed.push(RemovedFile { path, bytes, what: what.into() });
        Ok(())
    }
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}
