//! Formats and prints text for people. Results go to standard output, and everything else to standard error.

use std::io::{self, ErrorKind, Write};

use indicatif::HumanBytes;
use serde_json::Value;

use crate::error::{Result, failed};

/// Prints to standard output. It is no error if the reader has closed the pipe, as `head` does.
pub fn to_stdout(text: &str) -> Result<()> {
    match writeln!(io::stdout().lock(), "{}", escape_controls(text.trim_end())) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(failed!("cannot write to standard output: {error}")),
        _ => Ok(()),
    }
}

pub fn to_stderr(text: &str) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(format!("{}\n", escape_controls(text.trim_end())).as_bytes());
}

/// Escapes control characters, which a name from a file may hold and a terminal would obey. The escapes are valid in
/// JSON.
fn escape_controls(text: &str) -> String {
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

/// Formats a value, or a table of them such as `recall 0.968, probes 16`. A float keeps four significant digits, or all
/// that come before the point.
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
