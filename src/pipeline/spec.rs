//! The tables of a pipeline file, as the user typed them.

use std::{path::PathBuf, sync::LazyLock};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::form::{Form, Key};
use crate::{
    error::{Result, invalid},
    input::Selection,
    settings::*,
};

/// Every key of a pipeline file.
pub static PIPELINE: LazyLock<Form> = LazyLock::new(|| {
    let generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    let variant = Form::from_schema(generator.into_root_schema_for::<Spec>().as_value());
    let mut keys = variant.keys().to_vec();
    keys.push(Key {
        name: "variants".into(),
        about: "Each `[variants.NAME]` overrides any of the keys above, and has its own folder of results.".into(),
        form: Form::Named(variant.into()),
    });
    Form::Table(keys)
});

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Spec {
    /// Seeds every random choice. Default: 0.
    pub seed: u64,
    pub input: InputTable,
    pub quantize: QuantizeChoices,
    pub graph: GraphChoices,
    pub weights: WeightsChoices,
    pub project: ProjectChoices,
    pub layout: LayoutChoices,
    pub evaluate: EvaluateChoices,
    pub place: PlaceChoices,
    pub output: OutputTable,
}

/// The vectors, and how they are compared.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InputTable {
    /// A file, a folder of shards or a glob, relative to the pipeline file. Required.
    pub path: Option<PathBuf>,
    #[serde(flatten)]
    pub selection: Selection,
    #[serde(flatten)]
    pub space: SpaceChoices,
}

/// What a run leaves for you.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OutputTable {
    /// The folder of results, relative to the pipeline file. Default: `out/` and that file's name.
    #[serde(skip_serializing)]
    pub dir: Option<PathBuf>,
    /// Whether `run` scores the map, and writes scores.json. Default: true.
    #[serde(skip_serializing)]
    pub scores: Option<bool>,
    /// Whether `run` draws map.png and map.html. Default: true.
    pub pictures: Option<bool>,
    /// The carried columns that map.html holds, for anyone who gets the page to read. Default: only the labels.
    pub page_columns: Vec<String>,
}

impl Spec {
    /// From a tree that conforms to [`PIPELINE`].
    pub(super) fn from_tree(tree: &Value) -> Result<Self> {
        Self::deserialize(tree).map_err(|error| invalid!("{error}"))
    }

    /// `metric` is the one that the input's file declares.
    pub fn choices(&self, metric: Option<Metric>) -> Choices {
        let Self { seed, input, quantize, graph, weights, project, layout, .. } = self.clone();
        let mut space = input.space;
        space.metric = space.metric.or(metric);
        Choices { seed, space, quantize, graph, weights, project, layout }
    }
}

/// Lays one tree of tables over another.
pub(super) fn overlay(base: &mut Value, top: &Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.iter().for_each(|(name, value)| overlay(base.entry(name).or_insert(Value::Null), value));
        }
        (base, top) => *base = top.clone(),
    }
}
