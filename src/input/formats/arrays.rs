//! Files that are a set of named arrays.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, FixedSizeListArray, Float64Array, make_array};
use arrow_buffer::Buffer;
use arrow_data::ArrayData;
use arrow_schema::Field;
use rayon::prelude::*;

use super::{damaged, table};
use crate::{
    error::Result,
    input::{
        block::Block,
        element::Element,
        source::{Entry, Kind, Source},
    },
};

/// An array's values.
pub enum Values {
    Numbers(Vec<Block>),
    /// Bytes that are 0 or 1.
    Flags(Vec<Block>),
    Column(ArrayRef),
}

type Load = Box<dyn Fn() -> Result<Values> + Send + Sync>;

/// Arrays that are loaded only when they are used.
pub struct Arrays {
    format: String,
    entries: Vec<Entry>,
    loads: Vec<Load>,
}

impl Arrays {
    pub fn new(format: impl Into<String>) -> Self {
        Self { format: format.into(), entries: vec![], loads: vec![] }
    }

    /// Adds an array, of numbers if it has an `element`. The first axis is the rows and the others are flattened.
    pub fn add(
        &mut self,
        name: &str,
        shape: &[usize],
        element: Option<Element>,
        load: impl Fn() -> Result<Values> + Send + Sync + 'static,
    ) {
        let Some((&rows, rest)) = shape.split_first() else { return };
        let kind = match element {
            None => Kind::Other,
            Some(_) if !rest.is_empty() => Kind::Vector { width: width(shape), even: true },
            Some(element) if element.is_integer() => Kind::Integer,
            Some(_) => Kind::Float,
        };
        self.entries.push(Entry { name: name.into(), rows, kind });
        self.loads.push(Box::new(load));
    }
}

/// How many values a row of an array has.
pub fn width(shape: &[usize]) -> usize {
    shape.iter().skip(1).fold(1, |product, &length| product.saturating_mul(length))
}

/// The name of a file's only array, which the file does not name.
pub fn sole_name(labels: Option<usize>) -> &'static str {
    if labels.is_some() { "label" } else { "array" }
}

impl Source for Arrays {
    fn format(&self) -> String {
        self.format.clone()
    }

    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn blocks(&self, entries: &[usize]) -> Result<Vec<Block>> {
        if let [entry] = *entries
            && let Values::Numbers(blocks) | Values::Flags(blocks) = self.loads[entry]()?
        {
            return Ok(blocks);
        }
        let names: Vec<_> = entries.iter().map(|&entry| &self.entries[entry]).collect();
        let (block, faults) = table::side_by_side(&self.columns(entries, usize::MAX)?, &names)?;
        faults.check().map(|()| vec![block])
    }

    fn columns(&self, entries: &[usize], _rows: usize) -> Result<Vec<ArrayRef>> {
        let column = |&entry: &usize| match self.loads[entry]()? {
            Values::Column(column) => Ok(column),
            Values::Numbers(blocks) => in_rows(numbers(&blocks)?, self.entries[entry].kind),
            Values::Flags(blocks) => {
                let flags: BooleanArray = packed(&blocks).iter().map(|&byte| Some(byte != 0)).collect();
                in_rows(Arc::new(flags), self.entries[entry].kind)
            }
        };
        entries.par_iter().map(column).collect()
    }
}

fn packed(blocks: &[Block]) -> Buffer {
    match blocks {
        [block] if block.stride == block.width * block.element.size() => block.bytes.clone(),
        _ => blocks.iter().flat_map(|block| (0..block.rows).flat_map(|row| block.row(row))).copied().collect(),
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

fn in_rows(values: ArrayRef, kind: Kind) -> Result<ArrayRef> {
    if kind.width() == 1 {
        return Ok(values);
    }
    let field = Field::new_list_field(values.data_type().clone(), true);
    let width = kind.width().try_into().map_err(damaged)?;
    Ok(Arc::new(FixedSizeListArray::try_new(field.into(), width, values, None).map_err(damaged)?))
}
