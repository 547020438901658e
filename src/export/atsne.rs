//! The text files of the original AtSNE program.

use std::{
    fmt::Write as _,
    io::{
        Write, {self},
    },
};

use arrow_array::{ArrayRef, UInt32Array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};

use super::unassembled;
use crate::{artifact::Graph, error::Result, files::write_runs, matrix::Matrix};

/// A line for each row: its values in all the `tables`, each followed by a tab, and then its label.
pub fn write(tables: &[&Matrix<f32>], labels: Option<&ArrayRef>, out: impl Write + Send) -> io::Result<()> {
    write_runs(out, tables[0].rows(), |rows| {
        let labels = labels.map(|labels| ArrayFormatter::try_new(labels, &FormatOptions::new()));
        let (labels, mut text) = (labels.transpose().map_err(io::Error::other)?, String::new());
        for row in rows {
            let mut values = tables.iter().flat_map(|table| table.row(row));
            values.try_for_each(|value| write!(text, "{value:.6}\t")).map_err(io::Error::other)?;
            labels.iter().try_for_each(|labels| labels.value(row).write(&mut text)).map_err(io::Error::other)?;
            text.push('\n');
        }
        Ok(text)
    })
}

/// For each center, the label of its nearest point among those that have it as one of their nearest centers.
pub fn center_labels(labels: &ArrayRef, graph: &Graph, centers: usize) -> Result<ArrayRef> {
    let mut nearest = vec![(f32::INFINITY, None); centers];
    for (at, (&center, &distance)) in graph.centers.values().iter().zip(graph.center_distances.values()).enumerate() {
        if distance < nearest[center as usize].0 {
            nearest[center as usize] = (distance, Some((at / graph.centers.width()) as u32));
        }
    }
    let points = UInt32Array::from_iter(nearest.into_iter().map(|(_, point)| point));
    arrow_select::take::take(labels, &points, None).map_err(unassembled)
}
