//! A map joined to the input's columns, in the formats that other tools read.

mod anchors;
pub mod atsne;
mod formats;
mod snapshots;
mod subset;
#[cfg(test)]
mod tests;
mod text;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use arrow_array::{
    Array, ArrayRef, Float32Array, LargeListArray, RecordBatch, StructArray, UInt32Array, cast::AsArray,
};
use arrow_buffer::{OffsetBuffer, ScalarBuffer};
use arrow_schema::{ArrowError, Field, Schema};
use rayon::prelude::*;

pub use self::{
    anchors::anchors,
    formats::{Format, save, write},
    snapshots::snapshots,
    subset::take_rows,
};
use crate::{
    artifact::{
        AXES, Graph, Map, PROVENANCE_KEY, Provenance, {self},
    },
    error::{Error, Result, failed, invalid},
    input::{Column, Columns, LABELS_KEY, free_name},
    matrix::Matrix,
    recipe::json,
    region::Region,
};

/// A map on its way to a result: the points of all the input's rows, or of some.
#[derive(Clone)]
pub struct MapRows {
    pub positions: Matrix<f32>,
    /// Each point's nearest center, if it is known.
    pub centers: Option<ScalarBuffer<u32>>,
    /// Each point's row in the input, unless every row is there in its place.
    pub rows: Option<UInt32Array>,
    /// Absent for another tool's map.
    pub provenance: Option<Provenance>,
}

impl MapRows {
    pub fn new(map: &Map, provenance: Option<Provenance>) -> Self {
        Self { positions: map.positions.clone(), centers: Some(map.centers.clone()), rows: None, provenance }
    }

    /// Some of the points, by their places here.
    pub fn take(&self, places: &[u32]) -> Self {
        let pick = |values: &[u32]| ScalarBuffer::from_iter(places.iter().map(|&place| values[place as usize]));
        let rows = self.rows.as_ref().map_or_else(|| places.to_vec().into(), |rows| pick(rows.values()));
        Self {
            positions: self.positions.take(places),
            centers: self.centers.as_deref().map(pick),
            rows: Some(UInt32Array::new(rows, None)),
            provenance: self.provenance.clone(),
        }
    }

    /// What a result's file is to remember.
    pub fn metadata(&self, labels: Option<&str>) -> BTreeMap<String, String> {
        let provenance = self.provenance.clone().map(|known| Provenance { is_subset: self.rows.is_some(), ..known });
        let provenance = provenance.map(|provenance| (PROVENANCE_KEY.into(), json(&provenance).to_string()));
        provenance.into_iter().chain(labels.map(|labels| (LABELS_KEY.into(), labels.into()))).collect()
    }
}

/// The map's `x`, `y`, perhaps `z`, and `center`; for a subset, `row`; with a `graph`, `neighbors`; and then the
/// `columns`, which have a row for each point.
pub fn join(map: &MapRows, columns: &Columns, graph: Option<&Graph>) -> Result<RecordBatch> {
    let mut result = axes(&map.positions);
    result.extend(map.centers.clone().map(|centers| Column::new("center", Arc::new(UInt32Array::new(centers, None)))));
    result.extend(map.rows.clone().map(|rows| Column::new("row", Arc::new(rows))));
    if let Some(graph) = graph {
        let kept = map.rows.as_ref().map(|rows| &rows.values()[..]);
        result.push(Column::new("neighbors", neighbors(graph, kept).map_err(unassembled)?));
    }
    let names = |columns: &[Column]| HashSet::<_>::from_iter(columns.iter().map(|column| column.name.to_lowercase()));
    let (ours, carried, mut labels) = (names(&result), names(&columns.columns), None);
    for column in &columns.columns {
        let is_taken = |name: &str| {
            ours.contains(&name.to_lowercase()) || (name != column.name && carried.contains(&name.to_lowercase()))
        };
        let name = free_name(&column.name, is_taken);
        labels = labels.or((Some(&column.name) == columns.labels.as_ref()).then(|| name.clone()));
        result.push(Column { name, ..column.clone() });
    }
    let mut table = table(result)?;
    table.schema_metadata_mut().extend(map.metadata(labels.as_deref()));
    Ok(table)
}

/// The points within `region`, and their rows of the columns.
pub fn within(map: &MapRows, columns: &Columns, region: &Region) -> Result<(MapRows, Columns)> {
    let kept = rows_within(&map.positions, region)?;
    Ok((map.take(kept.values()), take_columns(columns, &kept)?))
}

pub fn take_columns(columns: &Columns, rows: &UInt32Array) -> Result<Columns> {
    let take = |column: &Column| Ok(Column { values: take_rows(&column.values, rows)?, ..column.clone() });
    Ok(Columns {
        columns: columns.columns.par_iter().map(take).collect::<Result<_>>()?,
        labels: columns.labels.clone(),
    })
}

fn rows_within(positions: &Matrix<f32>, region: &Region) -> Result<UInt32Array> {
    if region.0.len() > positions.width() {
        return Err(invalid!("the box has {} axes, but the map has {}", region.0.len(), positions.width()));
    }
    let rows = (0..positions.rows() as u32).into_par_iter();
    Ok(rows.filter(|&row| region.contains(positions.row(row as usize))).collect::<Vec<_>>().into())
}

/// Whether a column is one that [`join`] made from a graph.
pub fn is_neighbors(column: &Column) -> bool {
    column.name == "neighbors"
        && column.values.as_struct_opt().is_some_and(|lists| lists.column_names() == ["ids", "distances"])
}

/// Embedding Atlas reads a struct of `ids` and `distances`, the ids being row numbers in the same
/// table. So where only some rows are `kept`, the ids are renumbered and the others dropped.
fn neighbors(graph: &Graph, kept: Option<&[u32]>) -> Result<ArrayRef, ArrowError> {
    let (offsets, ids, distances) = match kept {
        None => {
            let offsets = OffsetBuffer::from_repeated_length(graph.neighbors.width(), graph.neighbors.rows());
            (offsets, graph.neighbors.values().clone(), graph.distances.values().clone())
        }
        Some(kept) => {
            let mut places = vec![None; graph.neighbors.rows()];
            kept.iter().enumerate().for_each(|(place, &row)| places[row as usize] = Some(place as u32));
            let (mut offsets, mut edges) = (vec![0], (vec![], vec![]));
            for &row in kept {
                let all = graph.neighbors.row(row as usize).iter().zip(graph.distances.row(row as usize));
                edges.extend(all.filter_map(|(&id, &distance)| Some((places[id as usize]?, distance))));
                offsets.push(edges.0.len() as i64);
            }
            (OffsetBuffer::new(offsets.into()), edges.0.into(), edges.1.into())
        }
    };
    let lists = |values: ArrayRef| {
        let item = Field::new_list_field(values.data_type().clone(), true);
        LargeListArray::try_new(item.into(), offsets.clone(), values, None).map(|lists| Arc::new(lists) as ArrayRef)
    };
    let (ids, distances) =
        (lists(Arc::new(UInt32Array::new(ids, None)))?, lists(Arc::new(Float32Array::new(distances, None)))?);
    Ok(Arc::new(StructArray::try_from(vec![("ids", ids), ("distances", distances)])?))
}

fn axes(positions: &Matrix<f32>) -> Vec<Column> {
    artifact::axes(positions).into_iter().map(|(name, axis)| Column::new(name, axis)).collect()
}

fn table(columns: Vec<Column>) -> Result<RecordBatch> {
    let schema = Schema::new(Vec::from_iter(columns.iter().map(Column::field)));
    RecordBatch::try_new(schema.into(), columns.into_iter().map(|column| column.values).collect()).map_err(unassembled)
}

fn unassembled(error: ArrowError) -> Error {
    failed!("cannot assemble the result: {error}")
}
