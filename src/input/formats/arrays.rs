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

/// An array's values.
pub enum ArrayValues {
    Numbers(Vec<Block>),
    /// Bytes that are 0 or 1.
    Booleans(Vec<Block>),
    Column(ArrayRef),
}

impl ArrayValues {
    /// Rows of `width` values as an Arrow column.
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

/// What loading an array gives.
#[derive(Clone, Copy)]
pub enum ArrayForm {
    /// Numbers that stay in a mapped file.
    InPlace(Element),
    /// Numbers in memory.
    Decoded(Element),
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

    /// Adds an array, unless it is a lone value. The first axis is the rows, and the others are flattened.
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

    /// Gives the columns of the arrays that pass `test` the names that `load` reads.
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

    /// Lists something that qvis does not read. That is an error only if it is needed.
    pub fn add_unsupported(&mut self, name: &str, reason: &'static str) {
        self.entries.push(Entry::new(name, 0, EntryKind::Unsupported(reason)));
        self.loaders.push(Box::new(move || Err(invalid!("an array {reason}"))));
    }
}

/// How many values a row of an array has.
pub fn width(shape: &[usize]) -> usize {
    shape.iter().skip(1).fold(1, |product, &length| product.saturating_mul(length))
}

/// The name of a file's only array, which the file does not name.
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

fn packed(blocks: &[Block]) -> Buffer {
    match blocks {
        [block] if block.stride == block.width * block.element.size() => block.bytes.clone(),
        _ => blocks.iter().map(Block::to_vec).collect::<Vec<_>>().concat().into(),
    }
}

/// All the values of `blocks`, which have one type.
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
