//! What a run would do, found without computing anything.

use std::collections::BTreeMap;

use super::{
    Goal, Plan, STEPS, Session, State, Step,
    job::Job,
    results::Results,
    scoring::Scoring,
    source::{Facts, Source},
};
use crate::{
    artifact::Kind,
    error::Result,
    recipe::{Hash, Recipe},
    store::Store,
};

/// What a run would do.
pub struct Forecast {
    pub steps: Vec<Foreseen>,
    /// Why the results would be written, if they would.
    pub export: Option<String>,
    /// The same for the scores, where the run ends with them.
    pub scores: Option<Option<String>>,
}

pub struct Foreseen {
    pub step: &'static Step,
    pub state: State,
    /// The same in any two plans that share this step, whether or not it has run.
    pub identity: Hash,
    /// With the identities of the steps that it reads in place of their results' hashes.
    pub recipe: Recipe,
}

pub fn forecast(session: &Session, plan: &Plan, store: &Store, goal: &Goal) -> Result<Forecast> {
    let (job, cache) = Job::open(session, plan, Some(store), goal, true)?;
    let mut cache = cache.expect("a store was given");
    let states = cache.survey(&goal.targets())?;
    let mut steps: Vec<Foreseen> = Vec::new();
    for step in job.steps(goal) {
        let identity_of =
            |kind| steps.iter().find(|earlier| earlier.step.makes == kind).map(|earlier| earlier.identity);
        let recipe = step.recipe(&job.settings, Some(job.facts.hash), identity_of);
        steps.push(Foreseen { step, state: states[&step.makes].clone(), identity: recipe.key(), recipe });
    }
    let export = job.results.staleness(&cache.previous, cache.hash(Kind::Map)).filter(|_| goal.until.is_none());
    let hashes = STEPS.iter().filter_map(|step| Some((step.makes, cache.hash(step.makes)?))).collect();
    let scores = Scoring::of(&job, &cache, hashes).map(|scoring| scoring.staleness(&job.source)).transpose()?;
    Ok(Forecast { steps, export, scores })
}

/// Refuses a sweep whose last variant is impossible before its first has run.
pub fn check_plans(session: &Session, plans: &[Plan], store: &Store) -> Result<()> {
    let mut seen = BTreeMap::new();
    for plan in plans {
        let source = Source::new(session, &plan.input, &plan.spec.input.selection, &plan.base)?;
        Results::new(plan, &source.watched)?
            .check_ownership(&store.latest_run(plan.owner(), plan.variant.as_deref()))?;
        let known = source.key().and_then(|key| {
            seen.get(&key).copied().or_else(|| store.input(key).map(|facts: Facts| (facts.shape, facts.metric)))
        });
        let (shape, metric) =
            known.map_or_else(|| source.shape().and_then(|shape| Ok((shape, source.metric()?))), Ok)?;
        seen.extend(source.key().map(|key| (key, (shape, metric))));
        plan.resolve(session, &source, shape, metric, Some(store))?;
        plan.scoring(shape.rows)?;
    }
    Ok(())
}
