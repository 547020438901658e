//! The one loop over the stages.

use std::collections::BTreeSet;

use super::{
    Allotment, Inputs, Plan, StageReport, Targets,
    cache::{Cache, Computed},
};
use crate::{
    Engine,
    artifact::Kind,
    device::{free_in_background, in_background},
    error::Result,
    stage::{Context, Operands, Task, UserInput},
    timing::timed,
};

impl Engine {
    /// Runs the tasks that the `targets` need and that neither `operands` nor the `cache` hold. The operands are
    /// freed as soon as nothing needs them, but for the targets. The cache may still be writing when this returns.
    pub(crate) fn run(
        &self,
        plan: &Plan,
        targets: &Targets,
        operands: &mut Operands,
        inputs: &mut dyn Inputs,
        cache: &mut dyn Cache,
    ) -> Result<Vec<StageReport>> {
        let mut run =
            Progression { engine: self, plan, operands, inputs, cache, read: BTreeSet::new(), reports: Vec::new() };
        match self.install(|| run.reach(targets)) {
            Ok(()) => Ok(run.reports),
            // A changed input explains whatever else went wrong.
            Err(error) => Err(run.inputs.check_unchanged().err().unwrap_or(error)),
        }
    }
}

struct Progression<'a> {
    engine: &'a Engine,
    plan: &'a Plan,
    operands: &'a mut Operands,
    inputs: &'a mut dyn Inputs,
    cache: &'a mut dyn Cache,
    /// The user's inputs that have been read, and not freed since.
    read: BTreeSet<UserInput>,
    reports: Vec<StageReport>,
}

impl Progression<'_> {
    /// What is due is found anew after each task. A cached artifact may turn out to be damaged, and a task may have
    /// made the very bytes from which later ones are cached.
    fn reach(&mut self, targets: &Targets) -> Result<()> {
        let (plan, wanted, mut allotment) = (self.plan, targets.all(), None);
        loop {
            let cached = self.cache.survey()?;
            let exists = |kind| self.operands.artifacts.contains_key(&kind) || cached.contains(&kind);
            let due = plan.due(&wanted, exists);
            let due_first = wanted.iter().map(|&target| plan.due(&[target], exists)).find(|due| !due.is_empty());
            let due_first = due_first.unwrap_or_default();
            let is_kept = |kind, first: &[&Task], all: &[&Task]| {
                wanted.contains(&kind) || is_read_by(first, kind) || (is_read_by(all, kind) && !cached.contains(&kind))
            };
            self.release_vectors(&due);
            self.free_unless(&due_first, |kind| is_kept(kind, &due_first, &due));

            let Some(task) = due_first.first() else {
                if self.load(&targets.load)? {
                    return Ok(());
                }
                continue;
            };
            self.engine.warm_up(Some(plan.shape));
            if self.load(&task.reads)? {
                self.read_inputs(&due_first)?;
                let allotment = match &allotment {
                    Some(allotment) => allotment,
                    None => allotment.insert(self.check_ahead(&due, &wanted)?),
                };
                let others = Vec::from_iter(due.iter().copied().filter(|other| other.stage.makes != task.stage.makes));
                self.operands.spent = task.reads.clone();
                self.operands.spent.retain(|&kind| !is_kept(kind, &due_first[1..], &others));
                self.compute(task, allotment)?;
            }
        }
    }

    /// Unmaps the vectors behind the back of the tasks that are still `due`, if none of those reads them.
    fn release_vectors(&self, due: &[&Task]) {
        let is_over = !due.is_empty() && !due.iter().any(|task| task.stage.inputs.contains(&UserInput::Vectors));
        if let Some(vectors) = self.operands.vectors.as_ref().filter(|_| is_over).cloned() {
            in_background(move || vectors.release_pages());
        }
    }

    /// Frees the user's inputs that no task in `due` reads, and the artifacts that are not to be `kept`.
    fn free_unless(&mut self, due: &[&Task], is_kept: impl Fn(Kind) -> bool) {
        let mut freed = Operands::default();
        freed.artifacts.extend(self.operands.artifacts.extract_if(.., |&kind, _| !is_kept(kind)));
        for input in
            UserInput::ALL.into_iter().filter(|input| !due.iter().any(|task| task.stage.inputs.contains(input)))
        {
            freed.take_from(self.operands, input);
            self.read.remove(&input);
        }
        if !freed.artifacts.is_empty() || freed.vectors.is_some() {
            free_in_background(freed);
        }
    }

    /// Brings artifacts into memory. Returns false if one is damaged, so that its task is due.
    fn load(&mut self, kinds: &[Kind]) -> Result<bool> {
        for &kind in kinds {
            if !self.operands.artifacts.contains_key(&kind) {
                let Some(artifact) = timed("load", || self.cache.load(kind))? else { return Ok(false) };
                self.operands.insert(artifact);
            }
        }
        Ok(true)
    }

    fn read_inputs(&mut self, due: &[&Task]) -> Result<()> {
        for &input in due.iter().flat_map(|task| task.stage.inputs) {
            if self.read.insert(input) {
                self.inputs.read(input, self.operands)?;
            }
        }
        Ok(())
    }

    /// Finds whatever would fail later, while the GPU starts, and then waits for the device.
    fn check_ahead(&mut self, due: &[&Task], wanted: &[Kind]) -> Result<Allotment> {
        self.cache.check_writable()?;
        self.inputs.check_ahead()?;
        due.iter().try_for_each(|task| task.check(self.operands))?;
        let need = |(index, task): (usize, &&Task)| {
            let need = task.need.clone().beside(self.held_during(task));
            let is_kept = |&kind: &Kind| wanted.contains(&kind) || is_read_by(&due[index + 1..], kind);
            if task.reads.iter().any(is_kept) { need } else { need.released() }
        };
        let needs = Vec::from_iter(due.iter().enumerate().map(need));
        self.engine.allot(self.plan.shape, &needs)
    }

    fn held_during(&self, task: &Task) -> usize {
        self.inputs.held(task.stage.inputs.contains(&UserInput::Vectors))
    }

    fn compute(&mut self, task: &Task, allotment: &Allotment) -> Result<()> {
        let allotment =
            Allotment { memory: allotment.memory.saturating_sub(self.held_during(task)), ..allotment.clone() };
        // What is still being written cannot be freed.
        if task.need.check(&Context { backend: &allotment.backend, monitor: &(), memory: allotment.memory }).is_err() {
            timed("writes", || self.cache.finish_writes())?;
        }
        let device = allotment.backend.kind();
        let checkpoints = self.cache.checkpoints(task, device)?;
        let work = |context: &Context| task.run(context, self.operands);
        let (artifact, report) = self.engine.watch(task.stage.name, &allotment, checkpoints.as_deref(), work)?;
        drop(checkpoints);

        let report = StageReport { headline: artifact.headline(), ..report };
        self.reports.push(report.clone());
        self.operands.insert(artifact.clone());
        for outdated in self.cache.keep(task, Computed { artifact, report, device, _hold: self.engine.hold() })? {
            self.operands.artifacts.remove(&outdated);
        }
        Ok(())
    }
}

fn is_read_by(tasks: &[&Task], kind: Kind) -> bool {
    tasks.iter().any(|task| task.reads.contains(&kind))
}
