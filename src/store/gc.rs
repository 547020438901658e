//! Removing what nothing uses.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{
        File, {self},
    },
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::Serialize;

use super::{Bucket, Record, Run, Store, StoredFile, checkpoint};
use crate::{
    error::Result,
    files::Temp,
    recipe::{Hash, Recipe},
};

/// An interrupted stage can be resumed for this long, unless the policy names another age.
const CHECKPOINT_LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Which unused objects go. With no limit, all do; with both, those that either limit takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    pub older_than: Option<Duration>,
    /// The least recently used go first, until the store is no larger.
    pub max_bytes: Option<u64>,
    pub dry_run: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Collection {
    /// Objects, checkpoints and leftovers. The records that go with them are not listed.
    pub removed: Vec<Removed>,
    pub freed_bytes: u64,
    pub kept_bytes: u64,
}

#[derive(Debug, Serialize)]
pub struct Removed {
    pub path: PathBuf,
    pub bytes: u64,
    /// The stage that made it, or `checkpoint` or `leftover`.
    pub what: String,
}

struct Collector<'a> {
    store: &'a Store,
    policy: Policy,
    /// The objects that must stay.
    used: BTreeSet<Hash>,
    outcome: Collection,
}

impl Store {
    /// `is_current` says whether a run's owner, and the variant in it, still exist.
    pub fn collect(&self, policy: Policy, is_current: impl FnMut(&Path, Option<&str>) -> bool) -> Result<Collection> {
        let _exclusive = self.locked(File::lock);
        let mut collector = Collector { store: self, policy, used: BTreeSet::new(), outcome: Collection::default() };
        // A job pins an object before publishing it, and records its run before ending its lease. Reading
        // in the reverse order therefore misses nothing, with or without the lock.
        let (objects, records) = (self.entries(Bucket::Objects), self.entries(Bucket::Recipes));
        collector.visit_jobs()?;
        collector.visit_runs(is_current)?;
        collector.visit_checkpoints()?;
        let records = Vec::from_iter(records.into_iter().map(|entry| (entry, self.read(entry.bucket, entry.name))));
        collector.remove_objects(objects, &records)?;
        collector.remove_records(&records)?;
        Ok(collector.outcome)
    }
}

impl Collector<'_> {
    fn visit_jobs(&mut self) -> Result<()> {
        for folder in ["leases", "tmp"] {
            for path in Temp::list(&self.store.folder(folder)) {
                if let Some(claim) = Temp::claim(&path) {
                    self.remove_listed(path, claim.metadata().map_or(0, |file| file.len()), "leftover")?;
                } else if folder == "leases" {
                    let pins = fs::read_to_string(path).unwrap_or_default();
                    self.used.extend(pins.lines().filter_map(|line| line.parse::<Hash>().ok()));
                }
            }
        }
        Ok(())
    }

    fn visit_runs(&mut self, mut is_current: impl FnMut(&Path, Option<&str>) -> bool) -> Result<()> {
        let mut inputs = BTreeSet::new();
        for entry in self.store.entries(Bucket::Runs) {
            match self.store.read::<Run>(entry.bucket, entry.name) {
                Some(run) if is_current(&self.store.root.join(&run.owner), run.variant.as_deref()) => {
                    self.used.extend(run.steps.values().map(|record| record.output));
                    inputs.extend(run.input);
                }
                _ => self.remove(entry)?,
            }
        }
        let stale = self.store.entries(Bucket::Inputs).into_iter().filter(|entry| !inputs.contains(&entry.name));
        stale.into_iter().try_for_each(|entry| self.remove(entry))
    }

    fn visit_checkpoints(&mut self) -> Result<()> {
        for entry in self.store.entries(Bucket::Checkpoints) {
            let path = self.store.path(entry.bucket, entry.name);
            let expired = age(entry.touched) > self.policy.older_than.unwrap_or(CHECKPOINT_LIFE);
            let is_finished =
                |recipe: &Recipe| self.store.record(recipe).is_some_and(|record| self.store.holds(&record));
            match checkpoint::recipe_of(&path) {
                Some(recipe) if self.used.contains(&recipe.key()) || !(expired || is_finished(&recipe)) => {
                    self.used.extend(recipe.inputs.values());
                    self.outcome.kept_bytes += entry.bytes;
                }
                _ => self.remove_listed(path, entry.bytes, "checkpoint")?,
            }
        }
        Ok(())
    }

    fn remove_objects(&mut self, mut objects: Vec<StoredFile>, records: &[(StoredFile, Option<Record>)]) -> Result<()> {
        let makers: BTreeMap<_, _> = records
            .iter()
            .filter_map(|(entry, record)| record.as_ref().map(|record| (record.output, (entry.touched, record))))
            .collect();
        for object in &mut objects {
            object.touched = makers.get(&object.name).map_or(object.touched, |&(used, _)| used);
            self.outcome.kept_bytes += object.bytes;
        }
        objects.sort_by_key(|object| object.touched);
        let Policy { older_than, max_bytes, .. } = self.policy;
        for object in objects {
            let unwanted = (older_than.is_none() && max_bytes.is_none())
                || older_than.is_some_and(|limit| age(object.touched) > limit)
                || max_bytes.is_some_and(|limit| self.outcome.kept_bytes > limit);
            if unwanted && !self.used.contains(&object.name) {
                let what = makers.get(&object.name).map_or("leftover", |(_, record)| &record.recipe.stage);
                self.remove_listed(self.store.object_path(object.name), object.bytes, what)?;
                self.outcome.kept_bytes -= object.bytes;
            } else {
                self.used.insert(object.name);
            }
        }
        Ok(())
    }

    /// The records of a kept object's ancestors stay too, since it is found by following them from the input.
    fn remove_records(&mut self, records: &[(StoredFile, Option<Record>)]) -> Result<()> {
        let mut counted = 0;
        while counted != self.used.len() {
            counted = self.used.len();
            for record in records.iter().filter_map(|(_, record)| record.as_ref()) {
                if self.used.contains(&record.output) {
                    self.used.extend(record.recipe.inputs.values());
                }
            }
        }
        let is_used = |record: &Record| self.used.contains(&record.output);
        let mut unused = records.iter().filter(|(_, record)| !record.as_ref().is_some_and(is_used));
        unused.try_for_each(|&(entry, _)| self.remove(entry))
    }

    fn remove(&self, entry: StoredFile) -> Result<()> {
        if self.policy.dry_run { Ok(()) } else { self.store.remove(&self.store.path(entry.bucket, entry.name)) }
    }

    fn remove_listed(&mut self, path: PathBuf, bytes: u64, what: &str) -> Result<()> {
        if !self.policy.dry_run {
            self.store.remove(&path)?;
        }
        self.outcome.freed_bytes += bytes;
        self.outcome.removed.push(Removed { path, bytes, what: what.into() });
        Ok(())
    }
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}
