//! Recovers the metric and the preparation that a finished artifact or map was made with.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    artifact::{Kind, Meta},
    error::{Result, bad_setting, invalid},
    recipe::json,
    settings::InputSettings,
};

/// Reads them from the recorded settings of `quantize`, and fills in every key of the preparation.
pub fn recorded_space(quantize: &Value) -> Result<InputSettings> {
    let space = InputSettings::deserialize(&quantize["space"])
        .map_err(|error| invalid!("the map is from a newer qvis: {error}"))?;
    Ok(InputSettings {
        metric: space.metric,
        arcsinh: Some(space.arcsinh()),
        standardize: Some(space.standardize()),
        pca: Some(space.pca()),
    })
}

/// Returns the settings that the centers were made with, if any of the `artifacts` is or descends from centers. The
/// centers fix how rows are compared, so this refuses any key that the user has `chosen` otherwise.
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
