//! The data that a picture shows.

use arrow_array::{Array, ArrayRef, UInt32Array, cast::AsArray, types::Float32Type};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;
use rayon::prelude::*;

use super::RUN;
use crate::{
    error::{Result, invalid},
    input::{
        Columns, {self},
    },
    matrix::Matrix,
};

/// One map, several to set side by side, or the snapshots of one.
pub struct Plot {
    /// At least one.
    pub(super) sheets: Vec<Sheet>,
    /// Whether the sheets follow each other in time.
    pub(super) animated: bool,
}

/// One map, with at least one row.
#[derive(Clone, Default)]
pub(super) struct Sheet {
    /// What tells it from the plot's other sheets.
    pub name: Option<String>,
    pub positions: Axes,
    /// The column that colours the points, unless density does.
    pub color: Option<PlotColumn>,
    /// Further columns, for a page.
    pub columns: Vec<PlotColumn>,
    /// Ascending.
    pub highlighted: Vec<u32>,
    /// Each point's center, if the anchors are to be drawn.
    pub centers: Option<PlotColumn>,
    /// Attraction and repulsion, if they are to be drawn.
    pub forces: Option<[Axes; 2]>,
}

#[derive(Clone)]
pub(super) struct PlotColumn {
    pub name: String,
    pub values: ArrayRef,
    /// Whether these are the rows' labels.
    pub is_labels: bool,
    /// Whether they are categories whose order has a meaning.
    pub is_ordered: bool,
}

/// Two or three columns of finite numbers.
#[derive(Clone, Default)]
pub(super) struct Axes(pub Vec<ScalarBuffer<f32>>);

impl Plot {
    /// A map coloured by its labels. `names` are the other columns that a page is to hold.
    pub fn of_map(positions: &Matrix<f32>, columns: &Columns, names: &[String]) -> Result<Self> {
        let column = |name: &String| PlotColumn::carried(columns, name);
        let sheet = Sheet {
            positions: Axes::of(positions),
            color: columns.labels.as_ref().map(column).transpose()?,
            columns: names.iter().map(column).collect::<Result<_>>()?,
            ..Sheet::default()
        };
        Ok(Self { sheets: vec![sheet], animated: false })
    }
}

impl Sheet {
    pub fn rows(&self) -> usize {
        self.positions.0[0].len()
    }

    /// The positions and columns of some rows.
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

    fn carried(columns: &Columns, name: &str) -> Result<Self> {
        let column = columns.get(name).ok_or_else(|| invalid!("the result carries no column `{name}`"))?;
        Ok(Self::new(column.clone(), columns.labels.as_deref() == Some(name)))
    }

    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        let values = arrow_select::take::take(&self.values, &UInt32Array::from(rows.to_vec()), None);
        Ok(Self { values: values.map_err(|error| invalid!("cannot use `{}`: {error}", self.name))?, ..self.clone() })
    }
}

impl Axes {
    pub fn of(positions: &Matrix<f32>) -> Self {
        Self((0..positions.width()).map(|axis| positions.column(axis).into()).collect())
    }

    pub fn new(columns: &[PlotColumn]) -> Result<Self> {
        let axis = |PlotColumn { name, values, .. }: &PlotColumn| {
            let numbers =
                arrow_cast::cast(values, &DataType::Float32).map_err(|_| invalid!("`{name}` holds no numbers"))?;
            let numbers = numbers.as_primitive::<Float32Type>();
            let is_sound = |run: &[f32]| run.iter().fold(true, |sound, number| sound & number.is_finite());
            if numbers.null_count() == 0 && numbers.values().par_chunks(RUN).all(is_sound) {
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
