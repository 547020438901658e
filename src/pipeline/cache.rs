//! One run's view of the store: which steps are due and why, and the way in and out for artifacts.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    sync::Arc,
};

use arrow_buffer::Buffer;

use super::{
    Goal, STEPS, Step,
    behind::{Filing, Receipt},
    session::{Computed, Resume},
    source::Facts,
    timeline::Timeline,
};
use crate::{
    artifact::{
        Decoded, Kind, {self},
    },
    error::Result,
    files::Watched,
    recipe::{Hash, Recipe},
    settings::Settings,
    store::{Lease, Record, Run, Store},
};

#[derive(Clone, Debug)]
pub enum State {
    /// Computed in this run.
    Ran,
    Cached(Record),
    /// Its hash is known and its file is gone, which matters only if a due step reads it.
    Collected(Record),
    /// With the reason.
    Due(String),
}

pub(super) struct Cache {
    pub store: Store,
    /// An error matters only once something must be written, so a read-only store can still answer.
    pub lease: Result<Arc<Lease>>,
    pub previous: Run,
    facts: Facts,
    settings: Settings,
    forced: BTreeSet<Kind>,
    fresh: Vec<Hash>,
    /// By recipe. Each is read once, so that other jobs cannot change an answer during this run.
    records: BTreeMap<Hash, Record>,
    damaged: BTreeSet<Hash>,
    /// Of the artifacts that this run has computed or read.
    receipts: BTreeMap<Kind, Arc<Receipt>>,
    /// The steps that ran, each with its hash if it had been recorded before. If it had not, nothing made
    /// from it can be cached either, and so no step need wait for its hash.
    ran: BTreeMap<Kind, Option<Hash>>,
    /// What the last survey found.
    states: BTreeMap<Kind, State>,
}

impl Cache {
    pub fn new(
        store: Store,
        lease: Result<Arc<Lease>>,
        previous: Run,
        facts: Facts,
        settings: Settings,
        goal: &Goal,
    ) -> Self {
        let (forced, fresh) = (goal.force.iter().map(|step| step.makes).collect(), goal.fresh.clone());
        let (records, damaged, receipts, ran, states) = Default::default();
        Self { store, lease, previous, facts, settings, forced, fresh, records, damaged, receipts, ran, states }
    }

    /// Finds every step's state, given that only the `targets` are wanted for their own sake.
    pub fn survey(&mut self, targets: &[&Step]) -> Result<&BTreeMap<Kind, State>> {
        self.receipts.values().try_for_each(|receipt| receipt.check())?;
        self.states.clear();
        for step in &STEPS {
            let state = self.examine(step);
            self.states.insert(step.makes, state);
        }
        let mut wanted = BTreeSet::from_iter(targets.iter().map(|step| step.makes));
        for step in STEPS.iter().rev() {
            let state = self.states.get_mut(&step.makes).expect("just examined");
            if wanted.contains(&step.makes) && matches!(state, State::Collected(_)) {
                *state = State::Due("its result was collected or is damaged".into());
            }
            if matches!(state, State::Due(_)) && targets.iter().any(|target| target.needs(step.makes)) {
                wanted.extend(step.reads);
            }
        }
        Ok(&self.states)
    }

    fn examine(&mut self, step: &Step) -> State {
        if self.ran.contains_key(&step.makes) {
            return State::Ran;
        }
        let recipe = step.recipe(&self.settings, Some(self.facts.hash), |kind| self.hash(kind));
        let unknown = step.operands(&self.settings).into_iter().find(|&kind| self.hash(kind).is_none());
        let record = if unknown.is_none() { self.look_up(&recipe) } else { None };
        let is_fresh = record.as_ref().is_some_and(|record| self.fresh.contains(&record.output));
        match record {
            _ if self.forced.contains(&step.makes) && !is_fresh => State::Due("forced".into()),
            Some(record) if self.store.holds(&record) && !self.damaged.contains(&record.output) => {
                State::Cached(record)
            }
            Some(record) => State::Collected(record),
            None => {
                let earlier = self.previous.steps.get(step.name());
                let changes = earlier.map(|earlier| recipe.changes_since(&earlier.recipe).join(", "));
                State::Due(match (changes, unknown) {
                    (None, _) => "never run".into(),
                    (Some(changes), _) if !changes.is_empty() => changes,
                    (_, Some(kind)) => format!("after {}", Step::making(kind).name()),
                    (_, None) => "its record was collected or is damaged".into(),
                })
            }
        }
    }

    fn look_up(&mut self, recipe: &Recipe) -> Option<Record> {
        let record = match self.records.entry(recipe.key()) {
            Entry::Occupied(known) => return Some(known.get().clone()),
            Entry::Vacant(unknown) => unknown.insert(self.store.record(recipe)?),
        };
        if let Ok(lease) = &self.lease {
            lease.pin(record);
        }
        Some(record.clone())
    }

    /// An artifact's hash, if the last survey could tell it without waiting.
    pub fn hash(&self, kind: Kind) -> Option<Hash> {
        match self.states.get(&kind)? {
            State::Ran => self.ran[&kind],
            State::Cached(record) | State::Collected(record) => Some(record.output),
            State::Due(_) => None,
        }
    }

    /// The hash of an artifact that this run has made or found.
    pub fn wait_for_hash(&self, kind: Kind) -> Result<Option<Hash>> {
        self.receipts.get(&kind).map_or(Ok(self.hash(kind)), |receipt| receipt.wait_for_hash().map(Some))
    }

    /// Reads a cached artifact back. If it is damaged, the next survey finds its step due.
    pub fn load(&mut self, kind: Kind) -> Result<Option<Decoded>> {
        let record = match &self.states[&kind] {
            State::Cached(record) => record.clone(),
            _ => self.receipts[&kind].wait_until_stored()?,
        };
        let decoded = self.store.object(record.output).and_then(|bytes| artifact::decode(bytes).ok().flatten());
        match &decoded {
            Some(decoded) => _ = self.receipts.insert(kind, Arc::new(Receipt::of(record, decoded.meta.clone()))),
            None => {
                self.damaged.insert(record.output);
                self.ran.remove(&kind);
            }
        }
        Ok(decoded)
    }

    pub fn check_writable(&self) -> Result<()> {
        self.lease.clone().map(drop)
    }

    /// Readies the filing of a step whose operands have all been computed or loaded.
    pub fn prepare(&self, step: &'static Step, inputs: &Watched, device: &'static str) -> Result<Pending> {
        let operands = step.operands(&self.settings);
        let filing = Filing {
            step,
            settings: self.settings.clone(),
            vectors: Some(self.facts.hash),
            shape: self.facts.shape,
            parents: operands.iter().map(|kind| (*kind, self.receipts[kind].clone())).collect(),
            inputs: inputs.clone(),
            store: self.store.clone(),
            lease: self.lease.clone()?,
            device,
        };
        let has_old_parents = operands.iter().all(|&kind| self.hash(kind).is_some());
        Ok(Pending { filing, has_old_parents, earlier: self.receipts.values().cloned().collect() })
    }

    /// Starts filing a result, and returns the artifacts that no longer belong with it.
    ///
    /// There are some only if a lost artifact was made again with other bytes, as another kind of device does.
    pub fn file(&mut self, pending: Pending, computed: Computed, timeline: Arc<Timeline>) -> Result<Vec<Kind>> {
        let kind = pending.filing.step.makes;
        let key = pending.has_old_parents.then(|| pending.filing.recipe()).transpose()?.map(|recipe| recipe.key());
        let expected = key.and_then(|key| self.records.remove(&key)).map(|record| record.output);
        let receipt = pending.filing.start(computed, timeline)?;
        self.receipts.insert(kind, receipt.clone());
        let hash = expected.map(|_| receipt.wait_for_hash()).transpose()?;
        self.forced.remove(&kind);
        self.ran.insert(kind, hash);
        if hash == expected && hash.is_some() {
            return Ok(Vec::new());
        }
        let descendants = STEPS.iter().filter(|step| step.makes != kind && step.needs(kind)).map(|step| step.makes);
        let outdated = Vec::from_iter(descendants);
        for kind in &outdated {
            self.ran.remove(kind);
            self.receipts.remove(kind).map(|receipt| receipt.wait_until_stored()).transpose()?;
        }
        Ok(outdated)
    }

    /// Waits for every write, and gives the record of each step that has one, and whether it ran.
    /// The error is that of the first write to fail.
    pub fn flush(&mut self) -> (BTreeMap<Kind, (Record, bool)>, Result<()>) {
        let stored = BTreeMap::from_iter(self.ran.keys().map(|&kind| (kind, self.receipts[&kind].wait_until_stored())));
        let failure = stored.values().try_for_each(|stored| stored.clone().map(drop));
        let mut records: BTreeMap<_, _> =
            stored.into_iter().filter_map(|(kind, stored)| Some((kind, (stored.ok()?, true)))).collect();
        for (&kind, state) in &self.states {
            if let State::Cached(record) | State::Collected(record) = state {
                records.entry(kind).or_insert((record.clone(), false));
            }
        }
        (records, failure)
    }

    /// Records this as the pipeline's latest run, unless it is the same as the last.
    pub fn remember(&self, run: &Run) -> Result<()> {
        match &self.lease {
            Ok(lease) if *run != self.previous => lease.remember_run(run),
            _ => Ok(()),
        }
    }
}

/// A step that is about to run.
pub(super) struct Pending {
    filing: Filing,
    /// Whether an earlier run can have had the same operands.
    has_old_parents: bool,
    earlier: Vec<Arc<Receipt>>,
}

impl Resume for Pending {
    fn save(&self, parts: &[&[u8]]) -> Result<()> {
        // A checkpoint can be found again only through the records of all before it.
        self.earlier.iter().try_for_each(|receipt| receipt.wait_until_stored().map(drop))?;
        let Filing { inputs, lease, store, device, .. } = &self.filing;
        inputs.check_unchanged()?;
        let recipe = self.filing.recipe()?;
        lease.pin_checkpoint(&recipe);
        store.checkpoint(recipe, device).save(parts)
    }

    fn restore(&self) -> Option<Vec<Buffer>> {
        let recipe = self.has_old_parents.then(|| self.filing.recipe().ok())??;
        self.filing.store.checkpoint(recipe, self.filing.device).restore()
    }
}
