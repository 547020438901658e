//! The labels and other columns that go from the input to the result.

use std::collections::HashSet;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{ArrowError, DataType, Field, Schema};

use crate::error::{Result, invalid};

/// The columns of a map. `z` is kept free in 2D too, or the result would pass for a 3D map.
const RESERVED: [&str; 4] = ["x", "y", "z", "center"];

#[derive(Clone, Debug)]
pub struct Columns {
    /// It may have no columns, but knows its row count. No name is that of a map's column.
    pub table: RecordBatch,
    /// The name of the column that holds the labels.
    pub labels: Option<String>,
}

impl Columns {
    pub fn none(rows: usize) -> Self {
        Self::new(std::iter::empty(), None, rows).expect("no column can disagree")
    }

    pub(super) fn new(
        columns: impl Iterator<Item = (String, ArrayRef)>,
        labels: Option<String>,
        rows: usize,
    ) -> Result<Self> {
        let (fields, arrays): (Vec<_>, Vec<_>) =
            columns.map(|(name, array)| (Field::new(name, array.data_type().clone(), true), array)).unzip();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let table = RecordBatch::try_new_with_options(Schema::new(fields).into(), arrays, &options);
        Ok(Self { table: table.map_err(|error| invalid!("it is damaged: {error}"))?, labels })
    }
}

/// Renames columns that would collide with a map's or with each other. Case does not tell names
/// apart, since it does not in SQL.
pub(super) fn distinct_names<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken: HashSet<_> = RESERVED.map(String::from).into();
    names.map(|name| free_name(name, |candidate| !taken.insert(candidate.to_lowercase()))).collect()
}

/// The first of `name`, `input_name`, `input_name_2` and so on that is not taken.
pub fn free_name(name: &str, mut is_taken: impl FnMut(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("input_{name}_{number}"));
    let mut candidates = [name.into(), format!("input_{name}")].into_iter().chain(numbered);
    candidates.find(|candidate| !is_taken(candidate)).expect("the candidates are endless")
}

/// The same instants with no named time zone, which would take a zone database to print.
pub fn in_utc(column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    match column.data_type() {
        DataType::Timestamp(unit, Some(_)) => {
            arrow_cast::cast(column, &DataType::Timestamp(*unit, Some("+00:00".into())))
        }
        _ => Ok(column.clone()),
    }
}
