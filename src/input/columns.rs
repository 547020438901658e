//! The labels and other columns that go from the input to the result.

use std::collections::{HashMap, HashSet};

use arrow_array::{ArrayRef, cast::AsArray};
use arrow_schema::{ArrowError, DataType, Field};

use super::budget::size_of_column;

/// The names of a map's own columns. `z` is reserved in 2D too, or the result would be read back as a 3D map.
const RESERVED: [&str; 4] = ["x", "y", "z", "center"];

/// Columns of equal length, none of which has the name of one of a map's own columns.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    pub columns: Vec<Column>,
    /// The name of the column that holds the labels.
    pub labels: Option<String>,
}

/// A column with its name, and whether it holds categories whose order has a meaning.
#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub values: ArrayRef,
    pub is_ordered: bool,
}

impl Column {
    pub fn new(name: impl Into<String>, values: ArrayRef) -> Self {
        Self { name: name.into(), values, is_ordered: false }
    }

    /// Returns the Arrow field that describes the column.
    pub fn field(&self) -> Field {
        // `is_nullable` is true for a column of the null type, whose `null_count` is 0.
        Field::new(&self.name, self.values.data_type().clone(), self.values.is_nullable())
            .with_dict_is_ordered(self.is_ordered)
            .with_metadata(HashMap::from_iter(self.polars_enum()))
    }

    /// Returns the field metadata that makes polars read ordered categories as an enum, and so keep their order. It
    /// lists each category after its length in bytes.
    fn polars_enum(&self) -> Option<(String, String)> {
        let categories = self.values.as_any_dictionary_opt().filter(|_| self.is_ordered)?.values();
        let categories =
            arrow_cast::cast(categories, &DataType::Utf8).ok().filter(|_| categories.data_type().is_string())?;
        let listed = categories.as_string::<i32>().iter().map(|name| name.map(|name| format!("{};{name}", name.len())));
        Some(("_PL_ENUM_VALUES2".into(), listed.collect::<Option<_>>()?))
    }
}

impl Columns {
    pub fn get(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn labels(&self) -> Option<&Column> {
        self.get(self.labels.as_deref()?)
    }

    /// Returns about how many bytes of memory the columns take.
    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|column| size_of_column(&column.values)).sum()
    }
}

/// Returns the names, changed where they would collide with a map's own columns or with each other. Names that differ
/// only in case collide, as they do in SQL.
pub(super) fn distinct_names<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken: HashSet<_> = RESERVED.map(String::from).into();
    names.map(|name| free_name(name, |candidate| !taken.insert(candidate.to_lowercase()))).collect()
}

/// Returns the first of `name`, `input_name`, `input_name_2` and so on that is not taken.
pub fn free_name(name: &str, mut is_taken: impl FnMut(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("input_{name}_{number}"));
    let mut candidates = [name.into(), format!("input_{name}")].into_iter().chain(numbered);
    candidates.find(|candidate| !is_taken(candidate)).expect("the candidates are endless")
}

/// Returns the same instants in UTC if the column has a time zone, since printing a named zone needs a zone database.
pub fn in_utc(column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    match column.data_type() {
        DataType::Timestamp(unit, Some(_)) => {
            arrow_cast::cast(column, &DataType::Timestamp(*unit, Some("+00:00".into())))
        }
        _ => Ok(column.clone()),
    }
}
