//! Settings that have met their input, and have become a list of tasks.

use std::collections::BTreeSet;

use crate::{
    Settings,
    artifact::Kind,
    error::Result,
    stage::{Operands, Setup, Task},
    vectors::Shape,
};

/// The stages that lead to some artifacts, in an order in which they can run.
#[derive(Clone)]
pub struct Plan {
    pub shape: Shape,
    pub tasks: Vec<Task>,
}

/// What a caller wants of a plan.
#[derive(Clone, Default)]
pub struct Targets {
    /// These must exist at the end, in memory or in the cache. They are reached in turn, and what only a later one
    /// needs is not held meanwhile if it can be read again.
    pub make: Vec<Kind>,
    /// These must be in memory at the end.
    pub load: Vec<Kind>,
}

impl Targets {
    pub fn in_memory(kinds: &[Kind]) -> Self {
        Self { make: Vec::new(), load: kinds.into() }
    }

    pub(super) fn all(&self) -> Vec<Kind> {
        [&self.make[..], &self.load].concat()
    }
}

impl Plan {
    /// Resolves the stages that lead from the `given` operands to the `targets`.
    pub fn new(settings: &Settings, mut setup: Setup, given: &Operands, targets: &[Kind]) -> Result<Self> {
        setup.adopt(given);
        let is_given = |kind: Kind| given.artifacts.contains_key(&kind);
        let wanted = missing(targets, is_given, |kind| kind.stage().reads);
        let mut tasks = settings.tasks(&mut setup, |stage| wanted.contains(&stage.makes))?;
        let made = BTreeSet::from_iter(tasks.iter().map(|task| task.stage.makes));
        tasks.iter_mut().for_each(|task| task.reads.retain(|&kind| made.contains(&kind) || is_given(kind)));
        Ok(Self { shape: setup.shape, tasks })
    }

    pub fn task(&self, kind: Kind) -> Option<&Task> {
        self.tasks.iter().find(|task| task.stage.makes == kind)
    }

    /// Returns the tasks that must run to reach the `targets`, given which artifacts exist.
    pub fn due(&self, targets: &[Kind], exists: impl Fn(Kind) -> bool) -> Vec<&Task> {
        let due = missing(targets, exists, |kind| self.task(kind).map_or(&[], |task| &task.reads));
        self.tasks.iter().filter(|task| due.contains(&task.stage.makes)).collect()
    }
}

/// Walks back from the `targets` by what each stage `reads`, and stops at artifacts that exist.
fn missing<'a>(targets: &[Kind], exists: impl Fn(Kind) -> bool, reads: impl Fn(Kind) -> &'a [Kind]) -> BTreeSet<Kind> {
    let (mut found, mut open) = (BTreeSet::new(), targets.to_vec());
    while let Some(kind) = open.pop() {
        if !exists(kind) && found.insert(kind) {
            open.extend(reads(kind));
        }
    }
    found
}
