//! A plan that has met its input, and so knows its settings and its results.

use std::sync::Arc;

use super::{
    Goal, Plan, STEPS, Session, Step,
    cache::Cache,
    results::Results,
    source::{Facts, Source},
};
use crate::{
    error::{Result, invalid},
    settings::{EvaluateSettings, Settings},
    store::Store,
};

pub(super) struct Job<'a> {
    pub plan: &'a Plan,
    pub source: Source<'a>,
    pub facts: Facts,
    pub settings: Settings,
    /// How the run ends by scoring its map, if it does.
    pub scoring: Option<EvaluateSettings>,
    pub results: Results<'a>,
}

impl<'a> Job<'a> {
    /// With its view of the store. A job that is `dry` makes no store and starts no GPU.
    pub fn open(
        session: &'a Session,
        plan: &'a Plan,
        store: Option<&Store>,
        goal: &Goal,
        dry: bool,
    ) -> Result<(Self, Option<Cache>)> {
        if let Some(step) = goal.force.iter().find(|step| !goal.includes(step)) {
            return Err(invalid!("{} is forced, but the run stops before it: move --until", step.name()));
        }
        let previous = store.map(|store| store.latest_run(plan.owner(), plan.variant.as_deref())).unwrap_or_default();
        let mut source = Source::new(session, &plan.input, &plan.spec.input.selection, &plan.base)?;
        let remembered = store.and_then(|store| store.input::<Facts>(source.key()?));
        // An impossible output is refused before the input is read.
        let results = Results::new(plan, &source.watched)?;
        if goal.until.is_none() {
            results.check_ownership(&previous)?;
        }
        let is_new = remembered.is_none();
        let facts = match remembered {
            Some(facts) => facts,
            None => {
                // A pipeline that has run before may only have had its input touched.
                if previous.steps.is_empty() && !dry {
                    session.machine.prepare(None);
                    session.machine.prepare(Some(source.shape()?));
                }
                source.examine()?
            }
        };
        let (settings, named_files) = plan.resolve(session, &source, facts.shape, facts.metric, store)?;
        facts.check_balance(&settings.quantize.space)?;
        let scoring = plan.scoring(facts.shape.rows)?.filter(|_| goal.until.is_none());
        source.watched = source.watched.and(&named_files);
        let results = Results::new(plan, &source.watched)?;
        if let Some(step) = goal.force.iter().chain(&goal.until).find(|step| !step.is_wanted(&settings)) {
            return Err(invalid!("this pipeline's settings call for no {} step: name another stage", step.name()));
        }
        let cache = store.map(|store| {
            let absent = dry && !store.exists();
            let lease = if absent { Err(invalid!("there is no store")) } else { store.lease().map(Arc::new) };
            if let (true, Ok(lease), Some(key)) = (is_new, &lease, source.key()) {
                // Forgetting costs only hashing again, and a real write will report the cause.
                let _ = lease.remember_input(key, &facts);
            }
            Cache::new(store.clone(), lease, previous, facts.clone(), settings.clone(), goal)
        });
        Ok((Self { plan, source, facts, settings, scoring, results }, cache))
    }

    /// The steps that these settings have, on the way to the goal.
    pub fn steps(&self, goal: &Goal) -> impl Iterator<Item = &'static Step> {
        STEPS.iter().filter(|step| goal.includes(step) && step.is_wanted(&self.settings))
    }
}
