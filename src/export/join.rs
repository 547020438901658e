//! The table of a map's points and the input's columns.

use std::{collections::HashSet, sync::Arc};

use arrow_array::{RecordBatch, UInt32Array};

use super::{
    MapRows,
    neighbors::neighbor_lists,
    table::{assemble, assembly_error, axis_columns},
};
use crate::{
    artifact::Graph,
    error::Result,
    input::{Column, Columns, free_name},
};

/// Builds the result table. Its columns are `x`, `y`, `z` for a 3D map, `center` if known, `row` for a subset,
/// `neighbors` if there is a `graph`, and then the input's `columns`, which must have a row for each point. An input
/// column is renamed if one of the map's own columns has its name, ignoring case.
pub fn join(map: &MapRows, columns: &Columns, graph: Option<&Graph>) -> Result<RecordBatch> {
    let mut result = axis_columns(&map.positions);
    result.extend(map.centers.clone().map(|centers| Column::new("center", Arc::new(UInt32Array::new(centers, None)))));
    result.extend(map.rows.clone().map(|rows| Column::new("row", Arc::new(rows))));
    if let Some(graph) = graph {
        let kept = map.rows.as_ref().map(|rows| &rows.values()[..]);
        result.push(Column::new("neighbors", neighbor_lists(graph, kept).map_err(assembly_error)?));
    }
    let names = |columns: &[Column]| HashSet::<_>::from_iter(columns.iter().map(|column| column.name.to_lowercase()));
    let map_names = names(&result);
    let input_names = names(&columns.columns);
    let mut labels = None;
    for column in &columns.columns {
        let is_taken = |name: &str| {
            let lowercase = name.to_lowercase();
            map_names.contains(&lowercase) || (name != column.name && input_names.contains(&lowercase))
        };
        let name = free_name(&column.name, is_taken);
        if labels.is_none() && columns.labels.as_ref() == Some(&column.name) {
            labels = Some(name.clone());
        }
        result.push(Column { name, ..column.clone() });
    }
    let mut table = assemble(result)?;
    table.schema_metadata_mut().extend(map.metadata(labels.as_deref()));
    Ok(table)
}
