//! How a finished artifact or map says that rows were compared.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    artifact::{Kind, Meta},
    error::{Result, bad_setting, invalid},
    recipe::json,
    settings::InputSettings,
};

/// Reads it from the settings that `quantize` had, with every key filled in.
pub fn recorded_space(quantize: &Value) -> Result<InputSettings> {
    let space = InputSettings::deserialize(&quantize["space"])
        .map_err(|error| invalid!("the map is from a newer qvis: {error}"))?;
    let (arcsinh, standardize, pca) = (Some(space.arcsinh()), Some(space.standardize()), Some(space.pca()));
    Ok(InputSettings { metric: space.metric, arcsinh, standardize, pca })
}

/// The centers fix how rows are compared, so for their descendants the user's `chosen` keys can only agree.
pub fn check_space<'a>(
    chosen: &InputSettings,
    artifacts: impl IntoIterator<Item = &'a Meta>,
) -> Result<Option<InputSettings>> {
    let Some((_, recipe)) = artifacts.into_iter().flat_map(Meta::lineage).find(|&(kind, _)| kind == Kind::Centers)
    else {
        return Ok(None);
    };
    let space = recorded_space(&recipe.settings)?;
    let (chosen, fixed) = (json(chosen), json(&space));
    match chosen.as_object().into_iter().flatten().find(|&(key, value)| fixed[key] != *value) {
        Some((key, value)) => Err(bad_setting!(
            format!("input.{key}"),
            "is {value}, but the centers were made with {}: give it to `qvis quantize`",
            fixed[key]
        )),
        None => Ok(Some(space)),
    }
}
