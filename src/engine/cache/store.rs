//! One run's view of the store: which artifacts it has and why it lacks the others, and the way in and out for them.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    sync::Arc,
};

use arrow_buffer::Buffer;

use super::{
    Checkpoints, Computed,
    write_behind::{Filing, Receipt},
};
use crate::{
    artifact,
    artifact::{Artifact, Kind},
    engine::{Cache, Plan},
    error::Result,
    files::WatchedFiles,
    recipe::{Hash, Recipe},
    stage::{Task, UserInput},
    store::{Lease, Record, Run, Store},
};

#[derive(Clone, Debug)]
pub enum StageState {
    /// It was computed in this run.
    Ran,
    Cached(Record),
    /// Its hash is known and its file is gone, which matters only if a task that is due reads it.
    Collected(Record),
    /// The store knows nothing of it, for this reason.
    Due(String),
}

/// What is fixed for the length of one run in a store.
pub struct StoreRun {
    pub store: Store,
    /// An error here matters only once something must be written, so a read-only store can still answer.
    pub lease: Result<Arc<Lease>>,
    /// The pipeline's last run, which the reasons are worded against.
    pub previous: Run,
    pub plan: Plan,
    pub input_hashes: BTreeMap<UserInput, Hash>,
    /// Nothing is published once one of these files has changed.
    pub inputs: WatchedFiles,
    /// These are computed even if they are cached, unless that has been done already and gave one of the `fresh`
    /// hashes.
    pub forced: Vec<Kind>,
    pub fresh: Vec<Hash>,
}

pub struct StoreCache {
    pub run: StoreRun,
    /// Each recipe's record is read once, so that other jobs cannot change an answer during this run.
    records: BTreeMap<Hash, Record>,
    damaged: BTreeSet<Hash>,
    /// There is one for each artifact that this run has computed or read.
    receipts: BTreeMap<Kind, Arc<Receipt>>,
    /// The tasks that ran, each with its hash if it had been recorded before. If it had not, nothing made
    /// from it can be cached either, and so no task need wait for its hash.
    ran: BTreeMap<Kind, Option<Hash>>,
    /// What the last survey found.
    pub states: BTreeMap<Kind, StageState>,
}

impl StoreCache {
    pub fn new(run: StoreRun) -> Self {
        Self {
            run,
            records: BTreeMap::new(),
            damaged: BTreeSet::new(),
            receipts: BTreeMap::new(),
            ran: BTreeMap::new(),
            states: BTreeMap::new(),
        }
    }

    /// Returns an artifact's hash, if the last survey could tell it without waiting.
    pub fn hash(&self, kind: Kind) -> Option<Hash> {
        match self.states.get(&kind)? {
            StageState::Ran => self.ran[&kind],
            StageState::Cached(record) | StageState::Collected(record) => Some(record.output),
            StageState::Due(_) => None,
        }
    }

    /// Returns the hash of an artifact that this run has made or found.
    pub fn wait_for_hash(&self, kind: Kind) -> Result<Option<Hash>> {
        self.receipts.get(&kind).map_or(Ok(self.hash(kind)), |receipt| receipt.wait_for_hash().map(Some))
    }

    /// Waits for every write. Returns the record of each task that has one, with whether it ran, and the error of the
    /// first write that failed.
    pub fn flush(&mut self) -> (BTreeMap<Kind, (Record, bool)>, Result<()>) {
        let stored = BTreeMap::from_iter(self.ran.keys().map(|&kind| (kind, self.receipts[&kind].wait_until_stored())));
        let failure = stored.values().try_for_each(|stored| stored.clone().map(drop));
        let mut records: BTreeMap<_, _> =
            stored.into_iter().filter_map(|(kind, stored)| Some((kind, (stored.ok()?, true)))).collect();
        for (&kind, state) in &self.states {
            if let StageState::Cached(record) | StageState::Collected(record) = state {
                records.entry(kind).or_insert((record.clone(), false));
            }
        }
        (records, failure)
    }

    /// Records this as the pipeline's latest run, unless it is the same as the last.
    pub fn remember(&self, run: &Run) -> Result<()> {
        match &self.run.lease {
            Ok(lease) if *run != self.run.previous => lease.remember_run(run),
            _ => Ok(()),
        }
    }

    fn examine(&mut self, task: &Task) -> StageState {
        let kind = task.stage.makes;
        if self.ran.contains_key(&kind) {
            return StageState::Ran;
        }
        let recipe = task.recipe(&self.run.input_hashes, |kind| self.hash(kind));
        let unknown = task.reads.iter().copied().find(|&kind| self.hash(kind).is_none());
        let record = if unknown.is_none() { self.look_up(&recipe) } else { None };
        let is_fresh = record.as_ref().is_some_and(|record| self.run.fresh.contains(&record.output));
        match record {
            _ if self.run.forced.contains(&kind) && !is_fresh => StageState::Due("forced".into()),
            Some(record) if self.run.store.holds(&record) && !self.damaged.contains(&record.output) => {
                StageState::Cached(record)
            }
            Some(record) => StageState::Collected(record),
            None => {
                let earlier = self.run.previous.steps.get(task.stage.name);
                let changes = earlier.map(|earlier| recipe.changes_since(&earlier.recipe).join(", "));
                StageState::Due(match (changes, unknown) {
                    (None, _) => "never run".into(),
                    (Some(changes), _) if !changes.is_empty() => changes,
                    (_, Some(kind)) => format!("after {}", kind.stage().name),
                    (_, None) => "its record was collected or is damaged".into(),
                })
            }
        }
    }

    fn look_up(&mut self, recipe: &Recipe) -> Option<Record> {
        let record = match self.records.entry(recipe.key()) {
            Entry::Occupied(known) => return Some(known.get().clone()),
            Entry::Vacant(unknown) => unknown.insert(self.run.store.record(recipe)?),
        };
        if let Ok(lease) = &self.run.lease {
            lease.pin(record);
        }
        Some(record.clone())
    }

    /// Readies the filing of a task whose operands have all been computed or loaded.
    fn filing(&self, task: &Task) -> Result<Filing> {
        Ok(Filing {
            task: task.clone(),
            input_hashes: self.run.input_hashes.clone(),
            shape: self.run.plan.shape,
            parents: task.reads.iter().map(|kind| (*kind, self.receipts[kind].clone())).collect(),
            inputs: self.run.inputs.clone(),
            store: self.run.store.clone(),
            lease: self.run.lease.clone()?,
        })
    }

    /// Whether an earlier run can have had the same operands.
    fn has_old_parents(&self, task: &Task) -> bool {
        task.reads.iter().all(|&kind| self.hash(kind).is_some())
    }
}

impl Cache for StoreCache {
    fn survey(&mut self) -> Result<BTreeSet<Kind>> {
        self.receipts.values().try_for_each(|receipt| receipt.check())?;
        self.states.clear();
        for task in self.run.plan.tasks.clone() {
            let state = self.examine(&task);
            self.states.insert(task.stage.makes, state);
        }
        let held = self.states.iter().filter(|(_, state)| matches!(state, StageState::Ran | StageState::Cached(_)));
        Ok(held.map(|(&kind, _)| kind).collect())
    }

    fn load(&mut self, kind: Kind) -> Result<Option<Artifact>> {
        let record = match &self.states[&kind] {
            StageState::Cached(record) => record.clone(),
            _ => self.receipts[&kind].wait_until_stored()?,
        };
        let Some(decoded) = self.run.store.object(record.output).and_then(|bytes| artifact::decode(bytes).ok()?) else {
            self.damaged.insert(record.output);
            self.ran.remove(&kind);
            return Ok(None);
        };
        self.receipts.insert(kind, Arc::new(Receipt::of(record, decoded.meta)));
        Ok(Some(decoded.artifact))
    }

    fn finish_writes(&self) -> Result<()> {
        self.receipts.values().try_for_each(|receipt| receipt.wait_until_stored().map(drop))
    }

    fn check_writable(&self) -> Result<()> {
        self.run.lease.clone().map(drop)
    }

    fn checkpoints(&self, task: &Task, device: &'static str) -> Result<Option<Box<dyn Checkpoints>>> {
        let (filing, earlier) = (self.filing(task)?, self.receipts.values().cloned().collect());
        Ok(Some(Box::new(InStore { filing, device, has_old_parents: self.has_old_parents(task), earlier })))
    }

    /// Artifacts are outdated only if one that was lost is made again with other bytes, as on another kind of device.
    fn keep(&mut self, task: &Task, computed: Computed) -> Result<Vec<Kind>> {
        let (kind, filing) = (task.stage.makes, self.filing(task)?);
        let key = self.has_old_parents(task).then(|| filing.recipe()).transpose()?.map(|recipe| recipe.key());
        let expected = key.and_then(|key| self.records.remove(&key)).map(|record| record.output);
        let receipt = filing.start(computed)?;
        self.receipts.insert(kind, receipt.clone());
        let hash = expected.map(|_| receipt.wait_for_hash()).transpose()?;
        self.run.forced.retain(|&forced| forced != kind);
        self.ran.insert(kind, hash);
        if hash == expected && hash.is_some() {
            return Ok(Vec::new());
        }
        let made = self.run.plan.tasks.iter().map(|task| task.stage.makes);
        let outdated = Vec::from_iter(made.filter(|&other| other != kind && other.depends_on(kind)));
        for kind in &outdated {
            self.ran.remove(kind);
            self.receipts.remove(kind).map(|receipt| receipt.wait_until_stored()).transpose()?;
        }
        Ok(outdated)
    }
}

/// The checkpoints of a task that is running.
struct InStore {
    filing: Filing,
    device: &'static str,
    has_old_parents: bool,
    earlier: Vec<Arc<Receipt>>,
}

impl Checkpoints for InStore {
    fn save(&self, parts: &[&[u8]]) -> Result<()> {
        // A checkpoint can be found again only through the records of all before it.
        self.earlier.iter().try_for_each(|receipt| receipt.wait_until_stored().map(drop))?;
        let Filing { inputs, lease, store, .. } = &self.filing;
        inputs.check_unchanged()?;
        let recipe = self.filing.recipe()?;
        lease.pin_checkpoint(&recipe);
        store.checkpoint(recipe, self.device).save(parts)
    }

    fn restore(&self) -> Option<Vec<Buffer>> {
        let recipe = self.has_old_parents.then(|| self.filing.recipe().ok())??;
        self.filing.store.checkpoint(recipe, self.device).restore()
    }
}
