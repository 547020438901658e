//! Arrow columns as vectors: a column of lists, or one column per dimension.

use arrow_array::{Array, ArrayRef, cast::AsArray};
use arrow_buffer::Buffer;
use arrow_schema::{DataType, Schema};
use rayon::prelude::*;

use super::damaged;
use crate::{
    error::{Result, invalid},
    input::{
        block::{BLOCK, Block},
        element::Element,
        faults::Faults,
        limits,
        source::{Entry, Kind, Source},
    },
};

/// How many rows tell the width of a list column.
const HEAD: usize = 16;
/// Each batch costs a fixed time for each column, which this many rows repay.
const LEAST_BATCH: usize = 256;

/// A format that stores Arrow columns in parts, each of which can be decoded by itself.
pub trait Parts: Send + Sync {
    const FORMAT: &str;
    /// The bytes in the file.
    fn size(&self) -> usize;
    /// Whether reading makes a copy.
    fn decodes(&self) -> bool;
    fn schema(&self) -> &Schema;
    /// The rows in each part.
    fn parts(&self) -> Vec<usize>;
    /// Passes `columns` of a part to `take`, preferably `batch` rows at a time, until it returns false.
    fn read(&self, part: usize, columns: &[usize], batch: usize, take: &mut Take) -> Result<()>;
    /// A faster way to a part of a column whose lists all have `width` values, if there is one.
    fn even_lists(&self, _part: usize, _column: usize, _width: usize) -> Option<Vec<Block>> {
        None
    }
    /// A leaner way to a part of numeric columns that have no null, in blocks of `step` rows, if there is one.
    fn full_columns(&self, _part: usize, _columns: &[usize], _step: usize, _batch: usize) -> Option<Vec<Block>> {
        None
    }
}

pub type Take<'a> = dyn FnMut(Vec<ArrayRef>) -> Result<bool> + 'a;

pub struct Table<P> {
    file: P,
    entries: Vec<Entry>,
}

impl<P: Parts + 'static> Table<P> {
    pub fn open(file: P) -> Result<Box<dyn Source>> {
        let rows = file.parts().iter().fold(0usize, |sum, &rows| sum.saturating_add(rows));
        let fields = file.schema().fields().clone();
        let entry = |field: &arrow_schema::FieldRef| {
            let kind = kind(field.data_type());
            // 64-bit values are counted as the 32 bits that they usually shrink to.
            let cost = if kind.is_vector() && !file.decodes() { 0 } else { element(field.data_type()).size().min(4) };
            Entry { name: field.name().clone(), rows, kind, cost }
        };
        let mut table = Self { entries: fields.iter().map(entry).collect(), file };
        if rows > 0 {
            let lists: Vec<_> = (0..fields.len()).filter(|&column| table.entries[column].kind.is_vector()).collect();
            for (&column, head) in lists.iter().zip(table.columns(&lists, HEAD)?) {
                table.entries[column].kind = measure(&head.slice(0, head.len().min(HEAD)));
            }
        }
        // pandas stores a frame's index as columns, and lists them in the metadata.
        let pandas = table.file.schema().metadata().get("pandas").and_then(|json| serde_json::from_str(json).ok());
        let pandas: serde_json::Value = pandas.unwrap_or_default();
        let index = pandas["index_columns"].as_array().map_or(&[][..], Vec::as_slice);
        for entry in table.entries.iter_mut().filter(|entry| index.iter().any(|name| *name == *entry.name)) {
            entry.kind = Kind::Other;
        }
        Ok(Box::new(table))
    }
}

impl<P: Parts> Source for Table<P> {
    fn format(&self) -> String {
        P::FORMAT.into()
    }

    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn labels(&self) -> Option<&str> {
        self.file.schema().metadata().get(crate::input::LABELS_KEY).map(String::as_str)
    }

    fn is_table(&self) -> bool {
        true
    }

    fn blocks(&self, columns: &[usize]) -> Result<Vec<Block>> {
        let entries: Vec<_> = columns.iter().map(|&column| &self.entries[column]).collect();
        let width: usize = entries.iter().map(|entry| entry.kind.width()).sum();
        limits::check_expansion(entries[0].rows.saturating_mul(width), self.file.size())?;
        let step = BLOCK.div_ceil(width).max(LEAST_BATCH);
        let convert = |arrays: &[ArrayRef], first: usize| {
            let rows = step.min(arrays[0].len() - first);
            let arrays: Vec<_> = arrays.iter().map(|array| array.slice(first, rows)).collect();
            let (block, faults) = match entries[0].kind {
                Kind::Vector { width, .. } => from_lists(&arrays[0], width)?,
                _ => side_by_side(&arrays, &entries)?,
            };
            Ok((rows, if entries[0].cost == 0 { block } else { block.shrunk() }, faults))
        };
        // With few parts, each batch is large enough to be converted on all cores.
        let parts = self.file.parts().len();
        let batch = step * rayon::current_num_threads().div_ceil(parts);
        let read_part = |part| {
            let faultless = match entries[0].kind {
                Kind::Vector { .. } => self.file.even_lists(part, columns[0], width),
                _ => self.file.full_columns(part, columns, step, batch),
            };
            if let Some(blocks) = faultless {
                return Ok(blocks.into_iter().map(|block| (block.rows, block, Faults::default())).collect());
            }
            let mut batches = vec![];
            self.file.read(part, columns, batch, &mut |arrays| {
                let firsts = (0..arrays[0].len()).into_par_iter().step_by(step);
                batches.extend(firsts.map(|first| convert(&arrays, first)).collect::<Result<Vec<_>>>()?);
                Ok(true)
            })?;
            Ok(batches)
        };
        let parts = (0..parts).into_par_iter().map(read_part).collect::<Result<Vec<_>>>()?;

        let (mut blocks, mut faults, mut first) = (vec![], Faults::default(), 0);
        for (rows, block, found) in parts.into_iter().flatten() {
            faults.append(found, first);
            first += rows;
            blocks.push(block);
        }
        faults.check().map(|()| blocks)
    }

    fn columns(&self, columns: &[usize], rows: usize) -> Result<Vec<ArrayRef>> {
        if columns.is_empty() {
            return Ok(vec![]);
        }
        let mut wanted = vec![];
        let mut left = rows;
        for (part, size) in self.file.parts().into_iter().enumerate().filter(|&(_, size)| size > 0) {
            if left > 0 {
                wanted.push((part, size.min(left)));
                left -= size.min(left);
            }
        }
        let read_part = |(part, mut left): (usize, usize)| {
            let mut batches = vec![];
            self.file.read(part, columns, left.min(BLOCK), &mut |arrays| {
                left = left.saturating_sub(arrays[0].len());
                batches.push(arrays);
                Ok(left > 0)
            })?;
            Ok(batches)
        };
        concatenate(&wanted.into_par_iter().map(read_part).collect::<Result<Vec<_>>>()?.concat(), columns.len())
    }
}

/// Joins batches of `count` columns end to end.
pub fn concatenate(batches: &[Vec<ArrayRef>], count: usize) -> Result<Vec<ArrayRef>> {
    let join = |column: usize| {
        let pieces = || batches.iter().map(move |batch| &batch[column]);
        // 32-bit offsets end at 2 GiB, and narrow dictionary keys at the categories of one shard.
        let large = pieces().map(|piece| piece.get_buffer_memory_size()).sum::<usize>() > i32::MAX as usize;
        let common =
            pieces().map(|piece| piece.data_type().clone()).reduce(common_type).ok_or_else(|| damaged("no rows"))?;
        let common = match common {
            DataType::Utf8 if large => DataType::LargeUtf8,
            DataType::Dictionary(_, values) if batches.len() > 1 => {
                DataType::Dictionary(DataType::Int32.into(), values)
            }
            other => other,
        };
        let cast = pieces().map(|piece| arrow_cast::cast(piece, &common)).collect::<Result<Vec<_>, _>>();
        cast.and_then(|cast| arrow_select::concat::concat(&cast.iter().map(AsRef::as_ref).collect::<Vec<_>>()))
            .map_err(|error| invalid!("its parts cannot be joined ({error}). Choose other columns with input.carry"))
    };
    (0..count).into_par_iter().map(join).collect()
}

/// Shards differ where a column is empty in one, or has missing values and so became float.
fn common_type(a: DataType, b: DataType) -> DataType {
    match (a, b) {
        (a, b) if a == b => a,
        (DataType::Null, other) | (other, DataType::Null) => other,
        (a, b) if a.is_integer() && b.is_integer() && ![&a, &b].contains(&&DataType::UInt64) => DataType::Int64,
        (a, b) if a.is_numeric() && b.is_numeric() => DataType::Float64,
        (a, _) if a.is_nested() => a,
        _ => DataType::LargeUtf8,
    }
}

/// The width of a list is left to `measure`.
fn kind(data_type: &DataType) -> Kind {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)
            if kind(item.data_type()) != Kind::Other || item.data_type() == &DataType::Boolean =>
        {
            Kind::Vector { width: 0, even: true }
        }
        _ if data_type.is_integer() => Kind::Integer,
        _ if data_type.is_numeric() => Kind::Float,
        _ => Kind::Other,
    }
}

/// The commonest length among the first lists.
fn measure(head: &ArrayRef) -> Kind {
    let Lists { bounds, missing, .. } = Lists::new(head);
    Kind::of_lengths(bounds.windows(2).zip(missing).filter(|(_, missing)| !missing).map(|(row, _)| row[1] - row[0]))
}

/// A column of lists, however nested, as runs of its innermost values.
struct Lists {
    values: ArrayRef,
    /// Row `i` has `values[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
    /// Whether each row is null or holds a null.
    missing: Vec<bool>,
}

impl Lists {
    fn new(column: &ArrayRef) -> Self {
        let (mut values, mut missing) = (column.clone(), vec![false; column.len()]);
        let mut bounds: Vec<_> = (0..=column.len()).collect();
        loop {
            if let Some(nulls) = values.nulls().filter(|nulls| nulls.null_count() > 0) {
                for (missing, row) in missing.iter_mut().zip(bounds.windows(2)) {
                    *missing |= nulls.slice(row[0], row[1] - row[0]).null_count() > 0;
                }
            }
            let mut descend = |start: &dyn Fn(usize) -> usize, inner: &ArrayRef| {
                bounds.iter_mut().for_each(|bound| *bound = start(*bound));
                inner.clone()
            };
            values = if let Some(lists) = values.as_list_opt::<i32>() {
                descend(&|list| lists.offsets()[list] as usize, lists.values())
            } else if let Some(lists) = values.as_list_opt::<i64>() {
                descend(&|list| lists.offsets()[list] as usize, lists.values())
            } else if let Some(lists) = values.as_fixed_size_list_opt() {
                descend(&|list| list * lists.value_length() as usize, lists.values())
            } else {
                return Self { values, bounds, missing };
            };
        }
    }
}

/// The block is of use only if there are no faults.
fn from_lists(column: &ArrayRef, width: usize) -> Result<(Block, Faults<String>)> {
    let Lists { values, bounds, missing } = Lists::new(column);
    let mut faults = Faults::default();
    for (row, (ends, missing)) in bounds.windows(2).zip(missing).enumerate() {
        let length = ends[1] - ends[0];
        if missing {
            faults.add(row, || "is null or has a null value".into());
        } else if length != width {
            faults.add(row, || format!("has {length} values, but the first rows have {width}"));
        }
    }
    let element = element(values.data_type());
    let values = values.slice(bounds[0], bounds[column.len()] - bounds[0]);
    Ok((Block::packed(bytes(&values, element)?, element, width), faults))
}

/// Makes rows of numeric columns. The block is of use only if there are no faults.
pub fn side_by_side(columns: &[ArrayRef], entries: &[&Entry]) -> Result<(Block, Faults<String>)> {
    let mut faults = Faults::default();
    let gapped: Vec<_> = columns.iter().zip(entries).filter(|(column, _)| column.null_count() > 0).collect();
    for row in 0..if gapped.is_empty() { 0 } else { columns[0].len() } {
        if let Some((_, entry)) = gapped.iter().find(|(column, _)| column.is_null(row)) {
            faults.add(row, || format!("has no value (null or NaN) in `{}`", entry.name));
        }
    }
    Ok((interleave(columns)?, faults))
}

/// Makes rows of numeric columns, heedless of nulls.
pub fn interleave(columns: &[ArrayRef]) -> Result<Block> {
    let alike = columns.iter().all(|column| column.data_type() == columns[0].data_type());
    let element = if alike { element(columns[0].data_type()) } else { Element::F64 };
    let buffers = columns.iter().map(|column| bytes(column, element)).collect::<Result<Vec<_>>>()?;
    Ok(Block::interleaved(&buffers.iter().map(Buffer::as_slice).collect::<Vec<_>>(), element))
}

/// The type in which values of `data_type` are kept.
fn element(data_type: &DataType) -> Element {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            element(item.data_type())
        }
        DataType::Boolean => Element::U8,
        _ => Element::of(data_type).unwrap_or(Element::F64),
    }
}

/// The values as `element`, without a copy if they are that already.
fn bytes(values: &ArrayRef, element: Element) -> Result<Buffer> {
    let data =
        arrow_cast::cast(values, &element.data_type().unwrap_or(DataType::Float64)).map_err(damaged)?.into_data();
    Ok(data.buffers()[0].slice_with_length(data.offset() * element.size(), data.len() * element.size()))
}
