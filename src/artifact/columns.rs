//! Wraps buffers as Arrow columns, and reads such columns back while checking their values.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, FixedSizeListArray, LargeListArray, PrimitiveArray, RecordBatch,
    cast::AsArray,
    types::{Float32Type, Float64Type, UInt32Type},
};
use arrow_buffer::{ArrowNativeType, OffsetBuffer, ScalarBuffer};
use arrow_schema::{Field, FieldRef};
use rayon::prelude::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{matrix::Matrix, vectors::Shape};

pub const AXES: [&str; 3] = ["x", "y", "z"];

/// The input's shape and the number of centers, which bound the row ids and center ids in an artifact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    #[serde(flatten)]
    pub input: Shape,
    pub centers: usize,
}

/// Maps a Rust number to its Arrow type.
pub(super) trait ArrowNumber: ArrowNativeType {
    type Arrow: ArrowPrimitiveType<Native = Self>;
}

impl ArrowNumber for f32 {
    type Arrow = Float32Type;
}

impl ArrowNumber for f64 {
    type Arrow = Float64Type;
}

impl ArrowNumber for u32 {
    type Arrow = UInt32Type;
}

/// Makes a column with one number in each row.
pub(super) fn plain<T: ArrowNumber>(values: &ScalarBuffer<T>) -> ArrayRef {
    Arc::new(PrimitiveArray::<T::Arrow>::new(values.clone(), None))
}

/// Makes a column of fixed-size lists, each of which is a row of the `matrix`.
pub(super) fn fixed_lists<T: ArrowNumber>(matrix: &Matrix<T>) -> ArrayRef {
    Arc::new(FixedSizeListArray::new(item::<T>(), matrix.width() as i32, plain(matrix.values()), None))
}

/// Makes a column of variable-length lists from the offsets and the values of a CSR matrix.
pub(super) fn lists<T: ArrowNumber>(offsets: &OffsetBuffer<i64>, values: &ScalarBuffer<T>) -> ArrayRef {
    Arc::new(LargeListArray::new(item::<T>(), offsets.clone(), plain(values), None))
}

/// Makes a column for an array that belongs to the whole table. Its first list holds all the values.
pub(super) fn in_first_row<T: ArrowNumber>(values: &[T], rows: usize) -> ArrayRef {
    let lengths = (0..rows).map(|row| if row == 0 { values.len() } else { 0 });
    lists(&OffsetBuffer::from_lengths(lengths), &values.to_vec().into())
}

/// Makes the columns `x`, `y` and, for a 3D map, `z`.
pub fn axes(positions: &Matrix<f32>) -> Vec<(&'static str, ArrayRef)> {
    (0..positions.width()).map(|axis| (AXES[axis], plain(&positions.column(axis).into()))).collect()
}

fn item<T: ArrowNumber>() -> FieldRef {
    Arc::new(Field::new_list_field(T::Arrow::DATA_TYPE, false))
}

/// Takes columns from a file's table by name. Its methods refuse a column that has a null, or a value that is not
/// `valid`.
pub(super) struct ColumnReader<'a> {
    pub table: &'a RecordBatch,
    pub format: u32,
    pub extent: Extent,
    /// A table with a row for each point must have this many rows. In a shard they are fewer than the input has.
    pub points: usize,
    pub details: &'a Value,
}

/// A column of variable-length lists in CSR form. Row `i` has `values[offsets[i]..offsets[i + 1]]`.
pub(super) struct ListColumn<T: ArrowNumber> {
    pub offsets: ScalarBuffer<i64>,
    pub values: ScalarBuffer<T>,
}

/// The error says what is wrong with the file, and the caller adds the file's name and the remedy.
type Checked<T> = Result<T, String>;

impl ColumnReader<'_> {
    pub fn expect_rows(&self, rows: usize) -> Checked<()> {
        let found = self.table.num_rows();
        if found == rows { Ok(()) } else { Err(format!("it has {found} rows where {rows} are expected")) }
    }

    pub fn parse_details<T: DeserializeOwned>(&self) -> Checked<T> {
        T::deserialize(self.details).map_err(|error| format!("its metadata is incomplete: {error}"))
    }

    pub fn plain<T: ArrowNumber>(&self, name: &str, valid: impl Fn(T) -> bool + Sync) -> Checked<ScalarBuffer<T>> {
        values(name, self.column(name)?, valid)
    }

    pub fn fixed_lists<T: ArrowNumber>(&self, name: &str, valid: impl Fn(T) -> bool + Sync) -> Checked<Matrix<T>> {
        let lists = self.column(name)?.as_fixed_size_list_opt().filter(|lists| lists.value_length() > 0);
        let lists = lists.ok_or_else(|| wrong_type(name))?;
        Ok(Matrix::new(values(name, lists.values(), valid)?, lists.value_length() as usize))
    }

    pub fn lists<T: ArrowNumber>(&self, name: &str, valid: impl Fn(T) -> bool + Sync) -> Checked<ListColumn<T>> {
        let lists = self.column(name)?.as_list_opt::<i64>().ok_or_else(|| wrong_type(name))?;
        let offsets = lists.offsets().inner().clone();
        // Arrow has already checked that the offsets ascend.
        if offsets[0] != 0 || offsets[lists.len()] as usize != lists.values().len() {
            return Err(format!("the lists of `{name}` leave out some of its values"));
        }
        Ok(ListColumn { offsets, values: values(name, lists.values(), valid)? })
    }

    pub fn has(&self, name: &str) -> bool {
        self.table.column_by_name(name).is_some()
    }

    pub fn text(&self, name: &str) -> Checked<Vec<String>> {
        let texts = self.column(name)?.as_string_opt::<i32>().ok_or_else(|| wrong_type(name))?;
        Ok(texts.iter().flatten().map(String::from).collect())
    }

    pub fn axes(&self) -> Checked<Matrix<f32>> {
        self.axes_named(str::to_owned)
    }

    /// Interleaves one column for each of the map's axes into a matrix. `name` gives the column's name for an axis.
    pub fn axes_named(&self, name: impl Fn(&str) -> String) -> Checked<Matrix<f32>> {
        let width = if self.has("z") { 3 } else { 2 };
        let axes =
            AXES[..width].iter().map(|axis| self.plain(&name(axis), f32::is_finite)).collect::<Checked<Vec<_>>>()?;
        let indices = (0..self.table.num_rows() * width).into_par_iter().with_min_len(1 << 16);
        Ok(Matrix::new(indices.map(|index| axes[index % width][index / width]).collect::<Vec<_>>(), width))
    }

    fn column(&self, name: &str) -> Checked<&ArrayRef> {
        let column = self.table.column_by_name(name).ok_or_else(|| format!("it has no column `{name}`"))?;
        if column.null_count() == 0 { Ok(column) } else { Err(format!("`{name}` has missing rows")) }
    }
}

fn values<T: ArrowNumber>(name: &str, array: &ArrayRef, valid: impl Fn(T) -> bool + Sync) -> Checked<ScalarBuffer<T>> {
    let array = array.as_primitive_opt::<T::Arrow>().filter(|array| array.null_count() == 0);
    let values = array.ok_or_else(|| wrong_type(name))?.values();
    // Unlike `all`, a fold has no early exit, so the compiler vectorises it.
    let all_valid = |chunk: &[T]| chunk.iter().fold(true, |all, &value| all & valid(value));
    let faulty = values.par_chunks(1 << 16).find_first(|chunk| !all_valid(chunk));
    match faulty.and_then(|chunk| chunk.iter().find(|&&value| !valid(value))) {
        Some(value) => Err(format!("`{name}` holds the impossible value {value:?}")),
        None => Ok(values.clone()),
    }
}

fn wrong_type(name: &str) -> String {
    format!("`{name}` is of the wrong type")
}

/// Returns a test for ids in `0..count`.
pub(super) fn below(count: usize) -> impl Fn(u32) -> bool {
    move |id| (id as usize) < count
}

/// Returns whether a value is finite and not negative.
pub(super) fn is_weight(value: f32) -> bool {
    (0.0..f32::INFINITY).contains(&value)
}

pub(super) fn require(condition: bool, problem: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(problem.into()) }
}
