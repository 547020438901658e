//! CSV and TSV, formatted on all cores.

use std::io::{self, Write};

use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::ArrowError;

use crate::{files::write_row_chunks, input::in_utc};

pub fn write(table: &RecordBatch, delimiter: char, mut out: impl Write + Send) -> io::Result<()> {
    let mut header = String::new();
    for field in table.schema_ref().fields() {
        push_text(&mut header, field.name());
        header.push(delimiter);
    }
    header.pop();
    writeln!(out, "{header}")?;
    write_row_chunks(out, table.num_rows(), |rows| {
        lines(&table.slice(rows.start, rows.len()), delimiter).map_err(io::Error::other)
    })
}

fn lines(table: &RecordBatch, delimiter: char) -> Result<String, ArrowError> {
    let options = FormatOptions::new();
    let columns = table.columns().iter().map(in_utc).collect::<Result<Vec<_>, _>>()?;
    let formatters =
        columns.iter().map(|column| ArrayFormatter::try_new(column, &options)).collect::<Result<Vec<_>, _>>()?;
    let mut lines = String::new();
    let mut cell = String::new();
    for row in 0..table.num_rows() {
        for (formatter, column) in formatters.iter().zip(&columns) {
            if column.data_type().is_numeric() {
                formatter.value(row).write(&mut lines)?;
            } else {
                cell.clear();
                formatter.value(row).write(&mut cell)?;
                push_text(&mut lines, &cell);
            }
            lines.push(delimiter);
        }
        lines.pop();
        lines.push('\n');
    }
    Ok(lines)
}

/// Appends a cell of text. It is quoted if it holds any delimiter that a spreadsheet might assume, and it gets a
/// leading apostrophe if a spreadsheet would take it for a formula.
fn push_text(line: &mut String, text: &str) {
    let guard = if is_formula(text) { "'" } else { "" };
    if text.contains([',', ';', '\t', '"', '\n', '\r']) {
        line.extend(["\"", guard, &text.replace('"', "\"\""), "\""]);
    } else {
        line.extend([guard, text]);
    }
}

/// Tells whether a spreadsheet would evaluate the text. A lone sign and a signed number are not formulas.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        && text.chars().nth(1).is_some()
        && !text.parse().is_ok_and(f64::is_finite)
}
