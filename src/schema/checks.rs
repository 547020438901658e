//! The checks that a stage makes when it resolves its settings against the data.

use crate::error::{Result, bad_setting};

/// Returns the value that the user has `chosen`, and refuses one above the `limit`. Without a choice it returns the
/// `default`, lowered to the limit. `unit` says what the limit counts, such as "other rows".
pub fn at_most(key: &str, chosen: Option<usize>, default: usize, limit: usize, unit: &str) -> Result<usize> {
    match chosen {
        Some(value) if value > limit => {
            Err(bad_setting!(key, "is {value}, but there are only {limit} {unit}: lower it"))
        }
        _ => Ok(chosen.unwrap_or(default.min(limit))),
    }
}

/// Refuses a setting that the user has `chosen` although it has no effect. The `condition` tells the user when it has
/// none, as in "without x".
pub fn refuse_idle<T>(key: &str, chosen: &Option<T>, has_effect: bool, condition: &str) -> Result<()> {
    match chosen {
        Some(_) if !has_effect => Err(bad_setting!(key, "does nothing {condition}: remove it, or change that")),
        _ => Ok(()),
    }
}
