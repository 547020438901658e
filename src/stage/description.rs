//! What a stage says about itself. The engine, the commands and their flags all go by this.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;
use serde_json::Value;

use super::{
    context::Context,
    memory::Need,
    operands::{Operands, UserInput},
    setup::Setup,
};
use crate::{
    artifact::{Artifact, Kind},
    device::{Device, on_device},
    error::Result,
    recipe::{Hash, Recipe, json},
};

#[derive(Debug)]
pub struct Description {
    pub name: &'static str,
    /// This is part of the stage's recipe, and must rise whenever the stage's results change.
    pub version: u32,
    pub makes: Kind,
    /// What the stage reads of the user's own data, where the user gives it.
    pub inputs: &'static [UserInput],
    pub reads: &'static [Kind],
    /// The artifacts that the stage reads if they are there, and that are not made for its sake.
    pub reads_if_made: &'static [Kind],
    /// The help of the stage's own command from files to a file, if it has one.
    pub command: Option<&'static str>,
    /// The keys outside the stage's own table that bear on it.
    pub further_keys: &'static [&'static str],
    /// Whether any range of rows can be computed apart from the others.
    pub has_shards: bool,
}

impl Description {
    /// Returns a description with nothing but the fields that every stage must give.
    pub const fn new(name: &'static str, version: u32, makes: Kind) -> Self {
        Self {
            name,
            version,
            makes,
            inputs: &[],
            reads: &[],
            reads_if_made: &[],
            command: None,
            further_keys: &[],
            has_shards: false,
        }
    }
}

/// A stage with its settings resolved. Serialized, it gives the settings of its recipe, so it must hold only those that
/// act.
pub trait Stage: Serialize + Send + Sync + Sized + 'static {
    const DESCRIPTION: &Description;
    /// The stage's table as the user gives it.
    type Settings;

    /// Notes what these settings ask of earlier stages' defaults. It is called for every stage before any is resolved.
    fn request(_settings: &Self::Settings, _setup: &mut Setup) {}

    /// Fills in the defaults, refuses what the data cannot meet, and notes the sizes that later stages go by.
    fn resolve(settings: &Self::Settings, setup: &mut Setup) -> Result<Self>;

    /// Whether the stage has anything to do.
    fn is_needed(&self) -> bool {
        true
    }

    fn need(&self, setup: &Setup) -> Need;

    /// Refuses bad values among the user's inputs. It is called before the first stage of a run.
    fn check(&self, _operands: &Operands) -> Result<()> {
        Ok(())
    }

    fn run<D: Device>(&self, device: &D, context: &Context, operands: &mut Operands) -> Result<Artifact>;
}

/// A [`Stage`] whose type is forgotten.
#[derive(Clone)]
pub struct Task {
    pub stage: &'static Description,
    pub settings: Value,
    pub need: Need,
    /// The artifacts that it reads in its plan.
    pub reads: Vec<Kind>,
    work: Arc<dyn Work>,
}

trait Work: Send + Sync {
    fn check(&self, operands: &Operands) -> Result<()>;
    fn run(&self, context: &Context, operands: &mut Operands) -> Result<Artifact>;
}

impl<S: Stage> Work for S {
    fn check(&self, operands: &Operands) -> Result<()> {
        Stage::check(self, operands)
    }

    fn run(&self, context: &Context, operands: &mut Operands) -> Result<Artifact> {
        on_device!(context, |device| Stage::run(self, device, context, operands))
    }
}

impl Task {
    pub(super) fn new<S: Stage>(stage: S, setup: &Setup) -> Self {
        let reads = [S::DESCRIPTION.reads, S::DESCRIPTION.reads_if_made].concat();
        Self { stage: S::DESCRIPTION, settings: json(&stage), need: stage.need(setup), reads, work: Arc::new(stage) }
    }

    pub fn check(&self, operands: &Operands) -> Result<()> {
        self.work.check(operands)
    }

    pub fn run(&self, context: &Context, operands: &mut Operands) -> Result<Artifact> {
        self.work.run(context, operands)
    }

    /// Returns the recipe, with those of its inputs whose hashes are known.
    pub fn recipe(&self, inputs: &BTreeMap<UserInput, Hash>, hash_of: impl Fn(Kind) -> Option<Hash>) -> Recipe {
        let given = self.stage.inputs.iter().filter_map(|input| Some((input.name().into(), *inputs.get(input)?)));
        let artifacts = self.reads.iter().filter_map(|&kind| Some((kind.name().into(), hash_of(kind)?)));
        Recipe {
            stage: self.stage.name.into(),
            version: self.stage.version,
            settings: self.settings.clone(),
            inputs: given.chain(artifacts).collect(),
        }
    }
}
