//! Describes how an input is read, both as text and for `--json`.

use std::fmt;

use serde::Serialize;

use super::{names::abridged, vector_choice::LeftOut};
use crate::Metric;

#[derive(Clone, Debug, Serialize)]
pub struct InputDescription {
    pub format: String,
    pub files: usize,
    /// The files and empty rows that are not read.
    pub passed_over: Vec<String>,
    pub rows: usize,
    pub dimension: usize,
    /// The columns or the array that the vectors come from.
    pub vectors: Vec<String>,
    /// The numeric columns that are not features, and the entries that are neither part of the vectors nor carried.
    pub left_out: Vec<LeftOut>,
    /// The column that identifies the rows, if it was looked for and found.
    pub id: Option<String>,
    pub labels: Option<String>,
    /// How the file of labels was joined to the rows, if there is such a file.
    pub labels_join: Option<String>,
    /// The names of the columns that are copied to the result.
    pub carried: Vec<String>,
    /// The metric that the file declares.
    pub metric: Option<Metric>,
    /// The hash of the vectors, if they were read.
    pub hash: Option<String>,
}

impl InputDescription {
    /// Returns one line that says what became the vectors, and what did not.
    pub fn summary(&self) -> String {
        let files = if self.files > 1 { format!(" in {} files", self.files) } else { String::new() };
        let mut parts =
            vec![format!("{} rows × {} from {}{files}", self.rows, self.dimension, abridged(&self.vectors, 6))];
        parts.extend(self.reasons().map(|reasons| format!("left out: {reasons}")));
        parts.extend(self.passed_over().map(|passed_over| format!("passed over: {passed_over}")));
        parts.join("; ")
    }

    fn reasons(&self) -> Option<String> {
        let reasons = Vec::from_iter(self.left_out.iter().map(|LeftOut { name, reason }| format!("{name} ({reason})")));
        (!reasons.is_empty()).then(|| format!("{}; --vectors chooses otherwise", abridged(&reasons, 12)))
    }

    fn passed_over(&self) -> Option<String> {
        (!self.passed_over.is_empty()).then(|| abridged(&self.passed_over, 8))
    }
}

impl fmt::Display for InputDescription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = if self.files > 1 { format!(", {} files", self.files) } else { String::new() };
        let join = self.labels_join.as_ref().map_or(String::new(), |join| format!(", {join}"));
        let lines = [
            ("format", Some(format!("{}{files}", self.format))),
            ("not read", self.passed_over()),
            ("rows", Some(self.rows.to_string())),
            ("dimension", Some(self.dimension.to_string())),
            ("vectors", Some(abridged(&self.vectors, 12))),
            ("left out", self.reasons()),
            ("metric", self.metric.map(|metric| format!("{metric:?}").to_lowercase())),
            ("hash", self.hash.clone()),
            ("id", self.id.clone()),
            ("labels", Some(format!("{}{join}", self.labels.as_deref().unwrap_or("none")))),
            ("carried", Some(abridged(&self.carried, 24))),
        ];
        for (name, text) in lines {
            if let Some(text) = text {
                writeln!(f, "{name:11}{text}")?;
            }
        }
        Ok(())
    }
}
