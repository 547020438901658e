//! Files that are a set of named arrays.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, FixedSizeListArray, Float64Array, make_array};
use arrow_buffer::Buffer;
use arrow_data::ArrayData;
use arrow_schema::Field;
use bytes::Bytes;
use rayon::prelude::*;

use super::{arrow_rows, options::ReadOptions};
use crate::{
    Metric,
    error::{Result, invalid},
    files::damaged,
    input::{
        budget::{MemoryBudget, size_of_column},
        entry::{Entry, EntryKind},
        format_reader::FormatReader,
    },
    vectors::{Block, Element},
};

/// The values of a loaded array.
pub enum ArrayValues {
    Numbers(Vec<Block>),
    /// Booleans are stored as bytes that are 0 or 1.
    Booleans(Vec<Block>),
    /// Text, times and categories are stored as an Arrow column.
    Column(ArrayRef),
}

impl ArrayValues {
    /// Converts rows of `width` values to an Arrow column, which holds lists unless `width` is 1.
    pub fn into_column(self, width: usize) -> Result<ArrayRef> {
        let values = match self {
            Self::Column(column) => return Ok(column),
            Self::Numbers(blocks) => numbers(&blocks)?,
            Self::Booleans(blocks) => {
                Arc::new(packed(&blocks).iter().map(|&byte| Some(byte != 0)).collect::<BooleanArray>())
            }
        };
        if width == 1 {
            return Ok(values);
        }
        let field = Field::new_list_field(values.data_type().clone(), true);
        let lists = FixedSizeListArray::try_new(field.into(), width.try_into().map_err(damaged)?, values, None);
        Ok(Arc::new(lists.map_err(damaged)?))
    }
}

/// How an array will be held once it is loaded.
#[derive(Clone, Copy)]
pub enum ArrayForm {
    /// Its numbers stay in the mapped file.
    InPlace(Element),
    /// Its numbers are decoded into memory.
    Decoded(Element),
    /// It becomes an Arrow column, and cannot serve as vectors.
    Column,
}

type Loader = Box<dyn Fn() -> Result<ArrayValues> + Send + Sync>;

/// Arrays that are loaded only when they are used.
pub struct NamedArrays {
    format: String,
    entries: Vec<Entry>,
    loaders: Vec<Loader>,
    pub conventional_entry: Option<String>,
    pub metric: Option<Metric>,
    feature_names: Option<FeatureNames>,
}

/// The names of the columns of some arrays, such as the genes of an expression matrix and its layers.
struct FeatureNames {
    entries: Vec<usize>,
    load: Loader,
}

impl NamedArrays {
    pub fn new(format: &str) -> Self {
        Self {
            format: format.into(),
            entries: vec![],
            loaders: vec![],
            conventional_entry: None,
            metric: None,
            feature_names: None,
        }
    }

    /// Adds an array and returns its entry, unless it is a scalar. The first axis is the rows, and the others are
    /// flattened.
    pub fn add(
        &mut self,
        name: &str,
        shape: &[usize],
        form: ArrayForm,
        load: impl Fn() -> Result<ArrayValues> + Send + Sync + 'static,
    ) -> Option<&mut Entry> {
        let (&rows, rest) = shape.split_first()?;
        let kind = match form {
            ArrayForm::Column => EntryKind::Other,
            _ if !rest.is_empty() => EntryKind::Vector { width: width(shape), is_uniform: true },
            ArrayForm::InPlace(element) | ArrayForm::Decoded(element) if element.is_integer() => EntryKind::Integer,
            _ => EntryKind::Float,
        };
        let bytes_per_value = if let ArrayForm::Decoded(element) = form { element.size() } else { 0 };
        self.entries.push(Entry { bytes_per_value, ..Entry::new(name, rows, kind) });
        self.loaders.push(Box::new(load));
        self.entries.last_mut()
    }

    /// Records that `load` reads the column names of each array whose name passes `test`.
    pub fn name_features(
        &mut self,
        test: impl Fn(&str) -> bool,
        load: impl Fn() -> Result<ArrayValues> + Send + Sync + 'static,
    ) {
        let named = (0..self.entries.len()).filter(|&entry| test(&self.entries[entry].name));
        self.feature_names = Some(FeatureNames { entries: named.collect(), load: Box::new(load) });
    }

    /// Adds an array whose values are `bytes`, in C order.
    pub fn add_in_place(&mut self, name: &str, shape: &[usize], element: Element, bytes: Bytes) {
        let width = width(shape);
        let block = move || Block::packed(bytes.clone().into(), element, width);
        self.add(name, shape, ArrayForm::InPlace(element), move || {
            Ok(ArrayValues::Numbers(Vec::from_iter((width > 0).then(&block))))
        });
    }

    fn load(&self, entry: usize, budget: &MemoryBudget) -> Result<ArrayValues> {
        let Entry { rows, kind, bytes_per_value, .. } = &self.entries[entry];
        budget.take(rows.saturating_mul(kind.width()).saturating_mul(*bytes_per_value))?;
        let values = self.loaders[entry]()?;
        if let ArrayValues::Column(column) = &values {
            budget.take(size_of_column(column))?;
        }
        Ok(values)
    }

    /// Lists an array that qvis cannot read. That becomes an error only if the array is needed.
    pub fn add_unsupported(&mut self, name: &str, reason: &'static str) {
        self.entries.push(Entry::new(name, 0, EntryKind::Unsupported(reason)));
        self.loaders.push(Box::new(move || Err(invalid!("an array {reason}"))));
    }
}

/// Returns how many values a row has in an array of this `shape`.
pub fn width(shape: &[usize]) -> usize {
    shape.iter().skip(1).fold(1, |product, &length| product.saturating_mul(length))
}

/// Returns the name for the array of a format that holds only one and does not name it.
pub fn default_array_name(options: ReadOptions) -> &'static str {
    if options.labels.is_some() { "label" } else { "array" }
}

impl FormatReader for NamedArrays {
    fn format(&self) -> String {
        self.format.clone()
    }

    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn blocks(&self, entries: &[usize], budget: &MemoryBudget) -> Result<Vec<Block>> {
        if let [entry] = *entries
            && let ArrayValues::Numbers(blocks) | ArrayValues::Booleans(blocks) = self.load(entry, budget)?
        {
            return Ok(blocks);
        }
        let names: Vec<_> = entries.iter().map(|&entry| &self.entries[entry]).collect();
        let (block, faults) = arrow_rows::side_by_side(&self.columns(entries, usize::MAX, budget)?, &names)?;
        faults.check().map(|()| vec![block])
    }

    fn columns(&self, entries: &[usize], _rows: usize, budget: &MemoryBudget) -> Result<Vec<ArrayRef>> {
        entries
            .par_iter()
            .map(|&entry| self.load(entry, budget)?.into_column(self.entries[entry].kind.width()))
            .collect()
    }

    fn feature_names(&self, entry: usize) -> Result<Option<ArrayRef>> {
        match &self.feature_names {
            Some(FeatureNames { entries, load }) if entries.contains(&entry) => load()?.into_column(1).map(Some),
            _ => Ok(None),
        }
    }

    fn conventional_entry(&self) -> Option<&str> {
        self.conventional_entry.as_deref()
    }

    fn metric(&self) -> Option<Metric> {
        self.metric
    }
}

/// Returns the rows of `blocks` in one buffer without padding, and copies them only if it must.
fn packed(blocks: &[Block]) -> Buffer {
    match blocks {
        [block] if block.stride == block.width * block.element.size() => block.bytes.clone(),
        _ => blocks.iter().map(Block::to_vec).collect::<Vec<_>>().concat().into(),
    }
}

/// Returns all the values of `blocks`, which must have one number type, as a flat Arrow array. bfloat16 becomes f64.
fn numbers(blocks: &[Block]) -> Result<ArrayRef> {
    let element = blocks.first().map_or(Element::F32, |block| block.element);
    let bytes = packed(blocks);
    let count = bytes.len() / element.size();
    let Some(data_type) = element.data_type() else {
        let mut values = vec![0.0; count];
        element.widen(&bytes, &mut values);
        return Ok(Arc::new(Float64Array::from(values)));
    };
    ArrayData::builder(data_type)
        .len(count)
        .add_buffer(bytes)
        .align_buffers(true)
        .build()
        .map(make_array)
        .map_err(damaged)
}
