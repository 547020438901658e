//! `verify` and `gc`: looking after a store.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;

use super::{
    options::{Invocation, parse_bytes},
    print,
};
use crate::{
    error::{Result, failed, invalid},
    settings::{Overrides, Pipeline},
    store::{GcPolicy, Store},
};

#[derive(Args)]
struct StoreChoice {
    /// The pipeline whose store is meant. Default: --store, else .qvis here
    pipeline: Option<PathBuf>,
}

impl StoreChoice {
    fn store(&self, qvis: &Invocation) -> Result<Store> {
        let store = qvis.store(self.pipeline.as_deref());
        if !store.exists() {
            let root = store.root().display();
            return Err(invalid!("there is no store at {root}: name its pipeline file, or use --store"));
        }
        Ok(store)
    }
}

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    choice: StoreChoice,
    /// Remove the damaged files, which a run then makes again
    #[arg(long)]
    repair: bool,
}

impl Verify {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let found = self.choice.store(qvis)?.verify(self.repair)?;
        qvis.print_result(&found, || {
            let verdict = if self.repair { "removed" } else { "damaged" };
            let lines = String::from_iter(found.damaged.iter().map(|path| format!("{verdict}  {}\n", path.display())));
            format!(
                "{lines}checked {} files, {}: {} damaged",
                found.files,
                print::bytes(found.bytes),
                found.damaged.len()
            )
        })?;
        if !found.damaged.is_empty() && !self.repair {
            return Err(failed!("the store is damaged: `qvis verify --repair` removes those files"));
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Gc {
    #[command(flatten)]
    choice: StoreChoice,
    /// Remove only what has not been used for this long, such as 30d
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Remove the least recently used until the store is no larger, such as 50G
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    max_size: Option<u64>,
    /// Only say what would go
    #[arg(long)]
    dry_run: bool,
}

impl Gc {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let policy = GcPolicy { older_than: self.older_than, max_bytes: self.max_size, dry_run: self.dry_run };
        let mut variants = BTreeMap::new();
        let outcome =
            self.choice.store(qvis)?.collect(policy, |owner, variant| is_current(&mut variants, owner, variant))?;
        qvis.print_result(&outcome, || {
            let files = outcome
                .removed
                .iter()
                .map(|file| vec![file.what.clone(), print::bytes(file.bytes), file.path.display().to_string()]);
            let verb = if self.dry_run { "would free" } else { "freed" };
            let in_use =
                if self.max_size.is_some_and(|limit| outcome.kept_bytes > limit) { ", all of it in use" } else { "" };
            let (freed, kept) = (print::bytes(outcome.freed_bytes), print::bytes(outcome.kept_bytes));
            format!("{}{verb} {freed}, keeping {kept}{in_use}", print::table(files))
        })
    }
}

/// Returns whether a recorded run's `owner` still exists, and still has that `variant`. In doubt the answer is yes,
/// since a pipeline may be unreadable or half edited. `variants` caches the names in each pipeline, or `None` for one
/// that could not be read.
fn is_current(variants: &mut BTreeMap<PathBuf, Option<BTreeSet<String>>>, owner: &Path, variant: Option<&str>) -> bool {
    if !owner.try_exists().unwrap_or(true) {
        return false;
    }
    let Some(variant) = variant else { return true };
    let read = || {
        let pipeline = Pipeline::read(owner, &Overrides::default()).ok()?;
        Some(pipeline.jobs.into_iter().filter_map(|job| job.variant).collect())
    };
    variants.entry(owner.into()).or_insert_with(read).as_ref().is_none_or(|all| all.contains(variant))
}
