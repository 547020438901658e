//! What a command wants of a plan.

use std::path::Path;

use super::{STEPS, Step};
use crate::{artifact::Kind, recipe::Hash};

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

impl Goal<'_> {
    pub(super) fn includes(&self, step: &Step) -> bool {
        self.until.is_none_or(|until| until.needs(step.makes))
    }

    /// The steps wanted for their own sake.
    pub(super) fn targets(&self) -> Vec<&'static Step> {
        let is_last = |step: &&Step| !STEPS.iter().any(|other| other.reads.contains(&step.makes));
        let last = self.until.map_or_else(|| STEPS.iter().filter(is_last).collect(), |until| vec![until]);
        last.into_iter().chain(self.keep.iter().map(|&kind| Step::making(kind))).collect()
    }
}
