//! The kNN graph as a column of a result.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float32Array, LargeListArray, StructArray, UInt32Array, cast::AsArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, Field};

use crate::{artifact::Graph, input::Column};

/// Tells whether a column has the name and the fields of the one that an export makes from a kNN graph.
pub fn is_neighbors(column: &Column) -> bool {
    column.name == "neighbors"
        && column.values.as_struct_opt().is_some_and(|lists| lists.column_names() == ["ids", "distances"])
}

/// Returns the kNN graph in the form that Embedding Atlas reads: a struct of the lists `ids` and `distances`, where the
/// ids are row numbers in the same table. If only some rows are `kept`, the ids are therefore renumbered, and the edges
/// to the other rows are dropped.
pub(super) fn neighbor_lists(graph: &Graph, kept: Option<&[u32]>) -> Result<ArrayRef, ArrowError> {
    let (offsets, ids, distances) = match kept {
        None => {
            let offsets = OffsetBuffer::from_repeated_length(graph.neighbors.width(), graph.neighbors.rows());
            (offsets, graph.neighbors.values().clone(), graph.distances.values().clone())
        }
        Some(kept) => {
            let mut new_ids = vec![None; graph.neighbors.rows()];
            for (new_id, &row) in kept.iter().enumerate() {
                new_ids[row as usize] = Some(new_id as u32);
            }
            let mut offsets = vec![0];
            let mut ids = vec![];
            let mut distances = vec![];
            for &row in kept {
                for (&id, &distance) in graph.neighbors.row(row as usize).iter().zip(graph.distances.row(row as usize))
                {
                    if let Some(new_id) = new_ids[id as usize] {
                        ids.push(new_id);
                        distances.push(distance);
                    }
                }
                offsets.push(ids.len() as i64);
            }
            (OffsetBuffer::new(offsets.into()), ids.into(), distances.into())
        }
    };
    let lists = |values: ArrayRef| {
        let item = Field::new_list_field(values.data_type().clone(), true);
        LargeListArray::try_new(item.into(), offsets.clone(), values, None).map(|lists| Arc::new(lists) as ArrayRef)
    };
    let ids = lists(Arc::new(UInt32Array::new(ids, None)))?;
    let distances = lists(Arc::new(Float32Array::new(distances, None)))?;
    Ok(Arc::new(StructArray::try_from(vec![("ids", ids), ("distances", distances)])?))
}
