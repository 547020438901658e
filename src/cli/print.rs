//! Text for people: results on standard output, all else on standard error.

use std::io::{
    ErrorKind, Write, {self},
};

use indicatif::HumanBytes;
use serde_json::Value;

use crate::error::{Result, failed};

/// A reader that has gone, such as `head`, is no error.
pub fn result(text: &str) -> Result<()> {
    match writeln!(io::stdout().lock(), "{}", printable(text.trim_end())) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(failed!("cannot write to standard output: {error}")),
        _ => Ok(()),
    }
}

pub fn aside(text: &str) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(format!("{}\n", printable(text.trim_end())).as_bytes());
}

/// Spells out the control characters that a name from a file may hold, which a terminal would obey. JSON reads them back.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\n' | '\t' => shown.push(letter),
            _ if letter.is_control() => shown += &format!("\\u{:04x}", u32::from(letter)),
            _ => shown.push(letter),
        }
    }
    shown
}

/// Aligns cells into columns. A row's last cell may be of any width.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows = Vec::from_iter(rows);
    let width = |column: usize| {
        let cells = rows.iter().filter(|row| column + 1 < row.len()).map(|row| row[column].chars().count());
        cells.max().unwrap_or(0)
    };
    let widths = Vec::from_iter((0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width));
    let line = |row: &Vec<String>| {
        let cells: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn bytes(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}

/// A figure, or a table of them such as `recall 0.968, probes 16`, to four significant digits.
pub fn figures(value: &Value) -> String {
    match value {
        Value::Object(table) => {
            Vec::from_iter(table.iter().map(|(name, value)| format!("{name} {}", figures(value)))).join(", ")
        }
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => {
            let number = number.as_f64().unwrap_or_default();
            let rounded =
                if number.abs() >= 1e3 { number.round() } else { format!("{number:.3e}").parse().unwrap_or(number) };
            rounded.to_string()
        }
        _ => value.to_string(),
    }
}
