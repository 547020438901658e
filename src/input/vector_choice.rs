//! The outcome of choosing the vectors among a file's entries.

use serde::Serialize;

use crate::error::{Error, invalid};

/// A column or array that might have been among the vectors, and why it is not.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LeftOut {
    pub name: String,
    pub reason: &'static str,
}

/// The entries that were chosen as the vectors.
#[derive(Default)]
pub struct VectorChoice {
    /// The indices of either one entry that holds vectors, or the numeric entries that make them up.
    pub entries: Vec<usize>,
    pub left_out: Vec<LeftOut>,
    /// Whether qvis chose these columns by itself, with nothing to show that they share a unit.
    pub may_mix_units: bool,
}

/// Returns the error for a file in which the vectors could be any of the `rivals`.
pub fn ambiguous(rivals: String) -> Error {
    invalid!("the vectors could be {rivals}. Choose with --vectors or input.vectors")
}
