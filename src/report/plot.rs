//! The data that a picture shows.

use arrow_array::{Array, ArrayRef, UInt32Array, cast::AsArray, types::Float32Type};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;
use rayon::prelude::*;

use super::rows::ROWS_PER_CHUNK;
use crate::{
    error::{Result, invalid},
    input::{self, Columns},
    matrix::Matrix,
};

/// A plot is one map, several maps to set side by side, or the snapshots of one map.
pub struct Plot {
    /// There is at least one map.
    pub(super) maps: Vec<PlottedMap>,
    /// This is true if the maps are snapshots, which follow each other in time.
    pub(super) animated: bool,
}

/// This is one map or snapshot, with all that is drawn on it. It has at least one row.
#[derive(Clone, Default)]
pub(super) struct PlottedMap {
    /// The name tells this map from the plot's other maps.
    pub name: Option<String>,
    pub positions: AxisColumns,
    /// This column colours the points. Without one, they are coloured by density.
    pub color: Option<PlotColumn>,
    /// A page holds these further columns.
    pub columns: Vec<PlotColumn>,
    /// The highlighted rows are in ascending order.
    pub highlighted: Vec<u32>,
    /// This holds each point's center, if the anchors are to be drawn.
    pub centers: Option<PlotColumn>,
    /// The forces are present only if they are to be drawn.
    pub forces: Option<RecordedForces>,
}

/// These are the forces on each point, as a snapshot recorded them.
#[derive(Clone)]
pub(super) struct RecordedForces {
    pub attraction: AxisColumns,
    pub repulsion: AxisColumns,
}

#[derive(Clone)]
pub(super) struct PlotColumn {
    pub name: String,
    pub values: ArrayRef,
    /// This is true if the values are the rows' labels.
    pub is_labels: bool,
    /// This is true if the values are categories whose order has a meaning.
    pub is_ordered: bool,
}

/// This holds a position or a force for each point, as one column of finite numbers for each of two or three axes.
#[derive(Clone, Default)]
pub(super) struct AxisColumns(pub Vec<ScalarBuffer<f32>>);

impl Plot {
    /// Returns the plot of one map, coloured by its labels. `names` are the other columns that a page is to hold.
    pub fn of_map(positions: &Matrix<f32>, columns: &Columns, names: &[String]) -> Result<Self> {
        let column = |name: &String| PlotColumn::named(columns, name);
        let map = PlottedMap {
            positions: AxisColumns::of(positions),
            color: columns.labels.as_ref().map(column).transpose()?,
            columns: names.iter().map(column).collect::<Result<_>>()?,
            ..PlottedMap::default()
        };
        Ok(Self { maps: vec![map], animated: false })
    }
}

impl PlottedMap {
    pub fn rows(&self) -> usize {
        self.positions.0[0].len()
    }

    /// Returns the positions and columns of some rows. The name, highlights, centers and forces are left out.
    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        Ok(Self {
            positions: self.positions.take(rows),
            color: self.color.as_ref().map(|color| color.take(rows)).transpose()?,
            columns: self.columns.iter().map(|column| column.take(rows)).collect::<Result<_>>()?,
            ..Self::default()
        })
    }
}

impl PlotColumn {
    pub fn new(input::Column { name, values, is_ordered }: input::Column, is_labels: bool) -> Self {
        Self { name, values, is_labels, is_ordered }
    }

    fn named(columns: &Columns, name: &str) -> Result<Self> {
        let column = columns.get(name).ok_or_else(|| invalid!("the result carries no column `{name}`"))?;
        Ok(Self::new(column.clone(), columns.labels.as_deref() == Some(name)))
    }

    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        let values = arrow_select::take::take(&self.values, &UInt32Array::from(rows.to_vec()), None);
        Ok(Self { values: values.map_err(|error| invalid!("cannot use `{}`: {error}", self.name))?, ..self.clone() })
    }
}

impl AxisColumns {
    pub fn of(positions: &Matrix<f32>) -> Self {
        Self((0..positions.width()).map(|axis| positions.column(axis).into()).collect())
    }

    /// Casts the columns to `f32`, and refuses a value that is missing or not finite.
    pub fn new(columns: &[PlotColumn]) -> Result<Self> {
        let axis = |PlotColumn { name, values, .. }: &PlotColumn| {
            let numbers =
                arrow_cast::cast(values, &DataType::Float32).map_err(|_| invalid!("`{name}` holds no numbers"))?;
            let numbers = numbers.as_primitive::<Float32Type>();
            // Unlike `all`, a fold has no early exit, so the compiler can vectorize it.
            let all_finite = |chunk: &[f32]| chunk.iter().fold(true, |all, number| all & number.is_finite());
            if numbers.null_count() == 0 && numbers.values().par_chunks(ROWS_PER_CHUNK).all(all_finite) {
                return Ok(numbers.values().clone());
            }
            let row = numbers.iter().take_while(|number| number.is_some_and(f32::is_finite)).count();
            Err(invalid!("`{name}` is not a finite number in row {row}, so that point has no place"))
        };
        columns.iter().map(axis).collect::<Result<_>>().map(Self)
    }

    pub fn slice(&self, first: usize, rows: usize) -> Self {
        Self(self.0.iter().map(|axis| axis.slice(first, rows)).collect())
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        Self(self.0.iter().map(|axis| take(axis, rows)).collect())
    }
}

pub(super) fn take(axis: &[f32], rows: &[u32]) -> ScalarBuffer<f32> {
    rows.iter().map(|&row| axis[row as usize]).collect()
}
