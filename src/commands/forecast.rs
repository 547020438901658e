//! What a run would do, found without computing anything.

use super::open_job::{Goal, OpenJob};
use crate::{
    Engine,
    artifact::Kind,
    engine::{Cache, StageState},
    error::Result,
    recipe::{Hash, Recipe},
    settings::Job,
    stage::Description,
    store::Store,
};

pub struct Forecast {
    pub stages: Vec<StageForecast>,
    /// This says why the results would be written, or is `None` if they would not be.
    pub export: Option<String>,
}

pub struct StageForecast {
    pub stage: &'static Description,
    pub state: StageState,
    /// This is the same in any two jobs that share this task, whether or not it has run.
    pub identity: Hash,
    /// This is the task's recipe, with the identities of earlier tasks in place of the hashes of their artifacts.
    pub recipe: Recipe,
}

/// Returns the state of each stage that the `goal` includes, and of the results.
pub fn forecast(engine: &Engine, job: &Job, store: &Store, goal: &Goal) -> Result<Forecast> {
    let (open, cache) = OpenJob::new(engine, job, Some(store), goal, true)?;
    let mut cache = cache.expect("a store was given");
    let cached = cache.survey()?;
    let due = open.plan.due(&open.targets, |kind| cached.contains(&kind));
    let mut stages: Vec<StageForecast> = Vec::new();
    for task in open.plan.tasks.iter().filter(|task| goal.includes(task.stage.makes)) {
        let state = match &cache.states[&task.stage.makes] {
            StageState::Collected(_) if due.iter().any(|due| due.stage.makes == task.stage.makes) => {
                StageState::Due("its result was collected or is damaged".into())
            }
            state => state.clone(),
        };
        let identity_of = |kind| Some(stages.iter().find(|earlier| earlier.stage.makes == kind)?.identity);
        let recipe = task.recipe(&open.input_hashes, identity_of);
        stages.push(StageForecast { stage: task.stage, state, identity: recipe.key(), recipe });
    }
    let staleness = |&kind: &Kind| open.results.staleness(kind, cache.hash(kind), &cache.run.previous);
    let reasons = match goal.until {
        None => Vec::from_iter(open.targets.iter().filter_map(staleness)),
        Some(_) => Vec::new(),
    };
    Ok(Forecast { stages, export: (!reasons.is_empty()).then(|| reasons.join(", ")) })
}
