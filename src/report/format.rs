//! Counts as text.

use num_format::{Locale, ToFormattedString};

/// Formats a count with commas between the thousands, as in `1,000,000`.
pub fn format_count(count: usize) -> String {
    count.to_formatted_string(&Locale::en)
}
