//! How an input is read, for people and for `--json`.

use std::fmt;

use serde::Serialize;

use super::choose::{LeftOut, abridged};
use crate::settings::Metric;

#[derive(Clone, Debug, Serialize)]
pub struct Description {
    pub format: String,
    pub files: usize,
    pub rows: usize,
    pub dimension: usize,
    /// The columns or the array that the vectors come from.
    pub vectors: Vec<String>,
    /// Numeric columns that were not taken as features.
    pub left_out: Vec<LeftOut>,
    pub labels: Option<String>,
    pub carried: Vec<String>,
    /// The metric that the file declares.
    pub metric: Option<Metric>,
    /// Of the vectors, if they were read.
    pub hash: Option<String>,
}

impl Description {
    /// One line that says what became the vectors.
    pub fn summary(&self) -> String {
        let line = format!("{} rows × {} from {}", self.rows, self.dimension, abridged(&self.vectors, 6));
        if self.left_out.is_empty() { line } else { format!("{line}; left out: {}", self.reasons()) }
    }

    fn reasons(&self) -> String {
        let reasons: Vec<_> =
            self.left_out.iter().map(|LeftOut { name, reason }| format!("{name} ({reason})")).collect();
        format!("{}; --vectors chooses otherwise", abridged(&reasons, 12))
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = if self.files > 1 { format!(", {} files", self.files) } else { String::new() };
        writeln!(f, "format     {}{files}", self.format)?;
        writeln!(f, "rows       {}", self.rows)?;
        writeln!(f, "dimension  {}", self.dimension)?;
        writeln!(f, "vectors    {}", abridged(&self.vectors, 12))?;
        if !self.left_out.is_empty() {
            writeln!(f, "left out   {}", self.reasons())?;
        }
        if let Some(metric) = self.metric {
            writeln!(f, "metric     {}", format!("{metric:?}").to_lowercase())?;
        }
        if let Some(hash) = &self.hash {
            writeln!(f, "hash       {hash}")?;
        }
        writeln!(f, "labels     {}", self.labels.as_deref().unwrap_or("none"))?;
        write!(f, "carried    {}", abridged(&self.carried, 24))
    }
}
