//! The text files of the original AtSNE program.

use std::{
    fmt::Write as _,
    io::{self, Write},
};

use arrow_array::{ArrayRef, UInt32Array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};

use super::table::assembly_error;
use crate::{artifact::Graph, error::Result, files::write_row_chunks, matrix::Matrix};

/// Writes a line for each row, with its values in all the `tables`, each followed by a tab, and then its label.
pub fn write(tables: &[&Matrix<f32>], labels: Option<&ArrayRef>, out: impl Write + Send) -> io::Result<()> {
    write_row_chunks(out, tables[0].rows(), |rows| {
        let labels = labels.map(|labels| ArrayFormatter::try_new(labels, &FormatOptions::new()));
        let labels = labels.transpose().map_err(io::Error::other)?;
        let mut text = String::new();
        for row in rows {
            for value in tables.iter().flat_map(|table| table.row(row)) {
                write!(text, "{value:.6}\t").map_err(io::Error::other)?;
            }
            if let Some(labels) = &labels {
                labels.value(row).write(&mut text).map_err(io::Error::other)?;
            }
            text.push('\n');
        }
        Ok(text)
    })
}

/// Labels each center like the nearest of the points that list it among their nearest centers. A center that no point
/// lists gets a null.
pub fn center_labels(labels: &ArrayRef, graph: &Graph, centers: usize) -> Result<ArrayRef> {
    let mut least_distances = vec![f32::INFINITY; centers];
    let mut nearest_points = vec![None; centers];
    for (at, (&center, &distance)) in graph.centers.values().iter().zip(graph.center_distances.values()).enumerate() {
        if distance < least_distances[center as usize] {
            least_distances[center as usize] = distance;
            nearest_points[center as usize] = Some((at / graph.centers.width()) as u32);
        }
    }
    arrow_select::take::take(labels, &UInt32Array::from_iter(nearest_points), None).map_err(assembly_error)
}
