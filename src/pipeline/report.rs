//! What a command did, for the closing summary.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{recipe::Hash, store::Record};

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub stages: Vec<StageReport>,
    /// The files made for the user, or found up to date.
    pub results: Vec<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct StageReport {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    pub stage: String,
    /// False if the result was cached. The time and the device are then those of the run that made it.
    pub ran: bool,
    pub seconds: f64,
    pub device: String,
    /// Of the artifact, if it is in a store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<Hash>,
    #[serde(flatten)]
    pub headline: Map<String, Value>,
}

impl StageReport {
    pub(super) fn ran(step: &super::Step, computed: &super::session::Computed) -> Self {
        Self::of_work(step.name(), computed.seconds, computed.device.clone(), computed.artifact.headline())
    }

    pub(super) fn of_work(name: &str, seconds: f64, device: String, headline: Map<String, Value>) -> Self {
        Self { variant: None, stage: name.into(), ran: true, seconds, device, hash: None, headline }
    }

    pub(super) fn recorded(record: Record, ran: bool) -> Self {
        let Record { recipe, output, seconds, device, headline, .. } = record;
        Self { variant: None, stage: recipe.stage, ran, seconds, device, hash: Some(output), headline }
    }
}
