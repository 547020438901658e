//! What a command did, for the closing summary.

use std::path::PathBuf;

use crate::engine::StageReport;

#[derive(Debug, Default)]
pub struct CommandReport {
    pub stages: Vec<StageReport>,
    /// These files were written for the user, or were found to be up to date.
    pub results: Vec<PathBuf>,
}

impl CommandReport {
    /// Reports one file that was written without running a stage.
    pub fn of_file(path: impl Into<PathBuf>) -> Self {
        Self { stages: Vec::new(), results: vec![path.into()] }
    }
}
