//! What one stage did, for the closing summary.

use serde::Serialize;

use crate::{artifact::Figures, recipe::Hash, store::Record};

#[derive(Clone, Debug, Serialize)]
pub struct StageReport {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    pub stage: String,
    /// This is false if the result was cached. The time and the device are then those of the run that made it.
    pub ran: bool,
    pub seconds: f64,
    pub device: String,
    /// The artifact's hash, if it is in a store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<Hash>,
    #[serde(flatten)]
    pub headline: Figures,
}

impl StageReport {
    pub fn recorded(record: Record, ran: bool) -> Self {
        let Record { recipe, output, seconds, device, headline, .. } = record;
        Self { variant: None, stage: recipe.stage, ran, seconds, device, hash: Some(output), headline }
    }
}
