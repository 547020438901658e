//! A map's summary: one row per anchor, with the commonest label among its points.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use arrow_array::{Array, ArrayRef, Float32Array, RecordBatch, UInt32Array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::ArrowError;
use rayon::prelude::*;

use super::{AXES, axes, check_rows, table};
use crate::{
    artifact::{Anchors, Map},
    error::{Result, invalid},
    input::{Columns, free_name},
};

/// The anchors' `x`, `y`[, `z`], `center`, `points`, and those points' mean place on the map as `map_x`
/// and so on. Given labels, also the commonest and its `purity`: its share of the anchor's labelled points.
pub fn anchors(anchors: &Anchors, map: &Map, columns: &Columns) -> Result<RecordBatch> {
    check_rows(map, columns)?;
    let mut members = vec![vec![]; anchors.positions.rows()];
    for (row, &center) in map.centers.iter().enumerate() {
        let rows =
            members.get_mut(center as usize).ok_or_else(|| invalid!("the map was not made from these anchors"))?;
        rows.push(row as u32);
    }
    let counts =
        |values: Vec<usize>| Arc::new(UInt32Array::from_iter_values(values.into_iter().map(|n| n as u32))) as ArrayRef;
    let mut result: Vec<_> = axes(&anchors.positions).collect();
    result.push(("center".into(), counts((0..members.len()).collect())));
    result.push(("points".into(), counts(members.iter().map(Vec::len).collect())));
    for (axis, name) in AXES.iter().take(map.positions.width()).enumerate() {
        let sum =
            |rows: &Vec<u32>| rows.iter().map(|&row| f64::from(map.positions.row(row as usize)[axis])).sum::<f64>();
        let means: Vec<_> =
            members.par_iter().map(|rows| (!rows.is_empty()).then(|| (sum(rows) / rows.len() as f64) as f32)).collect();
        result.push((format!("map_{name}"), Arc::new(Float32Array::from(means))));
    }
    if let Some(name) = &columns.labels {
        let (labels, purity) = majorities(&columns.table[name.as_str()], &members)
            .map_err(|error| invalid!("the labels `{name}` cannot be counted: {error}"))?;
        let name = free_name(name, |name| name == "purity" || result.iter().any(|(taken, _)| taken == name));
        result.extend([(name, labels), ("purity".into(), purity)]);
    }
    table(result)
}

/// Of equally common labels the first to appear wins. Missing labels do not count.
fn majorities(labels: &ArrayRef, groups: &[Vec<u32>]) -> Result<(ArrayRef, ArrayRef), ArrowError> {
    let nulls = labels.logical_nulls();
    let majority = |rows: &Vec<u32>| {
        let formatter = ArrayFormatter::try_new(labels, &FormatOptions::new())?;
        let mut tally: HashMap<String, (usize, Reverse<u32>)> = HashMap::new();
        for &row in rows.iter().filter(|&&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row as usize))) {
            tally.entry(formatter.value(row as usize).try_to_string()?).or_insert((0, Reverse(row))).0 += 1;
        }
        if labels.data_type().is_floating() {
            tally.remove("NaN");
        }
        let labelled: usize = tally.values().map(|(count, _)| count).sum();
        Ok(tally.into_values().max().map(|(count, Reverse(row))| (row, count as f32 / labelled as f32)).unzip())
    };
    let (rows, purities): (Vec<_>, Vec<_>) = groups.par_iter().map(majority).collect::<Result<_, ArrowError>>()?;
    Ok((arrow_select::take::take(labels, &UInt32Array::from(rows), None)?, Arc::new(Float32Array::from(purities))))
}
