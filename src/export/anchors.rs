//! A map's summary: one row per anchor, with the commonest label among its points.

use std::{cmp::Reverse, sync::Arc};

use arrow_array::{ArrayRef, Float32Array, RecordBatch, UInt32Array};
use rayon::prelude::*;

use super::{
    MapRows,
    table::{assemble, axis_columns},
    take_rows,
};
use crate::{
    artifact::{AXES, Anchors},
    error::{Result, invalid},
    input::{Classes, Column, Columns, MISSING, free_name},
};

/// Returns a table with each anchor's coordinates, its `center`, its number of `points`, and the mean position of those
/// points on the map as `map_x` and so on. If there are labels, the table also has the commonest label and its
/// `purity`, which is its share of the anchor's labelled points.
pub fn anchors(anchors: &Anchors, map: &MapRows, columns: &Columns) -> Result<RecordBatch> {
    let centers = map
        .centers
        .as_ref()
        .ok_or_else(|| invalid!("the map has no column `center`: give it as Parquet, Arrow or CSV"))?;
    let mut members = vec![vec![]; anchors.positions.rows()];
    for (row, &center) in centers.iter().enumerate() {
        let rows =
            members.get_mut(center as usize).ok_or_else(|| invalid!("the map was not made from these anchors"))?;
        rows.push(row as u32);
    }
    let integers =
        |values: Vec<usize>| Arc::new(UInt32Array::from_iter_values(values.into_iter().map(|n| n as u32))) as ArrayRef;
    let mut result = axis_columns(&anchors.positions);
    result.push(Column::new("center", integers((0..members.len()).collect())));
    result.push(Column::new("points", integers(members.iter().map(Vec::len).collect())));
    for (axis, name) in AXES.iter().take(map.positions.width()).enumerate() {
        let sum =
            |rows: &Vec<u32>| rows.iter().map(|&row| f64::from(map.positions.row(row as usize)[axis])).sum::<f64>();
        let means: Vec<_> =
            members.par_iter().map(|rows| (!rows.is_empty()).then(|| (sum(rows) / rows.len() as f64) as f32)).collect();
        result.push(Column::new(format!("map_{name}"), Arc::new(Float32Array::from(means))));
    }
    if let Some(labels) = columns.labels() {
        let (values, purity) = majorities(&labels.values, &members)?;
        let name = free_name(&labels.name, |name| name == "purity" || result.iter().any(|taken| taken.name == name));
        result.extend([Column { name, values, is_ordered: labels.is_ordered }, Column::new("purity", purity)]);
    }
    assemble(result)
}

/// Returns the commonest label in each group of rows, and its share of the group's labelled rows. A tie goes to the
/// label that appears first, and missing labels do not count.
fn majorities(labels: &ArrayRef, groups: &[Vec<u32>]) -> Result<(ArrayRef, ArrayRef)> {
    let codes = Classes::of(std::slice::from_ref(labels))?.codes;
    let majority = |rows: &Vec<u32>| {
        let mut labelled = Vec::from_iter(rows.iter().map(|&row| (codes[row as usize], row)));
        labelled.retain(|&(code, _)| code != MISSING);
        // Sorting brings the rows of each label together, with its first row at the front.
        labelled.sort_unstable();
        let first_row = |class: &[(u32, u32)]| class[0].1;
        let classes = labelled.chunk_by(|(a, _), (b, _)| a == b);
        let commonest = classes.max_by_key(|class| (class.len(), Reverse(first_row(class))));
        commonest.map(|class| (first_row(class), class.len() as f32 / labelled.len() as f32)).unzip()
    };
    let (rows, purities): (Vec<_>, Vec<_>) = groups.par_iter().map(majority).unzip();
    let labels = take_rows(labels, &UInt32Array::from(rows))?;
    Ok((labels, Arc::new(Float32Array::from(purities))))
}
