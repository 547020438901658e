//! A map joined to the input's columns, in the formats that other tools read.

mod anchors;
pub mod atsne;
mod formats;
mod snapshots;
#[cfg(test)]
mod tests;
mod text;

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float32Array, LargeListArray, RecordBatch, StructArray, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, Field};
use rayon::prelude::*;

pub use self::{
    anchors::anchors,
    formats::{Format, write},
    snapshots::snapshots,
};
use crate::{
    artifact::{self, AXES, Graph, Map},
    error::{Error, Result, failed, invalid},
    input::{Columns, LABELS_KEY, free_name},
    matrix::Matrix,
    region::Region,
};

type Named = (String, ArrayRef);

/// The map's `x`, `y`, perhaps `z`, and `center`, then the carried columns.
pub fn join(map: &Map, columns: &Columns) -> Result<RecordBatch> {
    select(map, columns, None, None)
}

/// As [`join`], with each row's `neighbors` in `graph`, and only the rows within `region`.
/// A `row` column then says which rows those are.
pub fn select(map: &Map, columns: &Columns, graph: Option<&Graph>, region: Option<&Region>) -> Result<RecordBatch> {
    check_rows(map, columns)?;
    let kept = region.map(|region| rows_within(&map.positions, region)).transpose()?;
    let keep = |(name, column): Named| match &kept {
        Some(rows) => Ok((name, arrow_select::take::take(&column, rows, None).map_err(unassembled)?)),
        None => Ok((name, column)),
    };

    let centers: Named = ("center".into(), Arc::new(UInt32Array::new(map.centers.clone(), None)));
    let mut result = axes(&map.positions).chain([centers]).map(keep).collect::<Result<Vec<_>>>()?;
    result.extend(kept.clone().map(|rows| ("row".into(), Arc::new(rows) as ArrayRef)));
    if let Some(graph) = graph {
        result.push((
            "neighbors".into(),
            neighbors(graph, kept.as_ref().map(|rows| &rows.values()[..])).map_err(unassembled)?,
        ));
    }
    let (ours, fields) = (result.len(), columns.table.schema_ref().fields());
    for (field, column) in fields.iter().zip(columns.table.columns()) {
        let is_taken = |name: &str| {
            result[..ours].iter().any(|(taken, _)| taken.eq_ignore_ascii_case(name))
                || (name != field.name() && fields.iter().any(|other| other.name().eq_ignore_ascii_case(name)))
        };
        result.push(keep((free_name(field.name(), is_taken), column.clone()))?);
    }
    let labels = fields.iter().position(|field| Some(field.name()) == columns.labels.as_ref());
    let labels = labels.map(|at| (LABELS_KEY, result[ours + at].0.clone()));
    let mut table = table(result)?;
    table.schema_metadata_mut().extend(labels.map(|(key, name)| (key.to_owned(), name)));
    Ok(table)
}

fn rows_within(positions: &Matrix<f32>, region: &Region) -> Result<UInt32Array> {
    if region.0.len() > positions.width() {
        return Err(invalid!("the box has {} axes, but the map has {}", region.0.len(), positions.width()));
    }
    let rows = (0..positions.rows() as u32).into_par_iter();
    Ok(rows.filter(|&row| region.contains(positions.row(row as usize))).collect::<Vec<_>>().into())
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

fn check_rows(map: &Map, columns: &Columns) -> Result<()> {
    let (points, rows) = (map.positions.rows(), columns.table.num_rows());
    if points != rows {
        return Err(invalid!(
            "the map has {points} rows and the input {rows}, so the map was not made from this input"
        ));
    }
    Ok(())
}

fn axes(positions: &Matrix<f32>) -> impl Iterator<Item = Named> {
    artifact::axes(positions).into_iter().map(|(name, axis)| (name.into(), axis))
}

fn table(columns: Vec<Named>) -> Result<RecordBatch> {
    // Unlike its count of nulls, this knows of a column that is of the null type.
    let nullable = |(name, column): Named| (name, column.clone(), column.is_nullable());
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(nullable)).map_err(unassembled)
}

fn unassembled(error: ArrowError) -> Error {
    failed!("cannot assemble the result: {error}")
}
