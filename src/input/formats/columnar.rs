//! The reader that Parquet and Arrow IPC share. It decodes their parts on all cores.

use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, FieldRef, Schema};
use rayon::prelude::*;

use super::{
    arrow_rows::{element, from_lists, kind, measure, side_by_side},
    spark,
    text::printed,
};
use crate::{
    error::Result,
    input::{
        budget::{MemoryBudget, size_of_column},
        concatenate::concatenate,
        entry::{Entry, EntryKind},
        format_reader::FormatReader,
    },
    vectors::{BLOCK_VALUES, Block, Faults},
};

/// This many first rows decide the width of a column of lists.
const HEAD_ROWS: usize = 16;
/// Carried columns are charged to the budget in batches of this many rows, so long texts cannot overrun it by much.
const CARRIED_BATCH_ROWS: usize = 1024;
/// Each batch has a fixed cost for each column, which takes this many rows to amortise.
const MIN_BATCH_ROWS: usize = 256;

/// A format that stores Arrow columns in parts, such as row groups, each of which can be decoded by itself.
pub trait ColumnarFormat: Send + Sync {
    const FORMAT: &str;
    /// Returns, for each column, about how many bytes this part of it decompresses to.
    fn unpacked_sizes(&self, part: usize) -> Vec<usize>;
    /// Returns whether a part is decompressed a page at a time, and so need not fit in memory.
    fn streams(&self) -> bool {
        false
    }
    /// Returns whether reading copies the values, instead of leaving them in the mapped file.
    fn decodes(&self) -> bool;
    fn schema(&self) -> &Schema;
    /// Returns the number of rows in each part.
    fn part_rows(&self) -> Vec<usize>;
    /// Passes `columns` of a part to `take`, preferably `batch` rows at a time, until it returns false.
    fn read(&self, part: usize, columns: &[usize], batch: usize, take: &mut BatchSink) -> Result<()>;
    /// Reads one part of a column whose lists all have `width` values, faster than [`Self::read`] does. Returns `None`
    /// if the format has no such path or the data does not suit it.
    fn read_uniform_lists(&self, _part: usize, _column: usize, _width: usize) -> Option<Vec<Block>> {
        None
    }
    /// Reads one part of some numeric columns without nulls, in blocks of `step` rows and in less memory than
    /// [`Self::read`] takes. `batch` is a multiple of `step`. Returns `None` if the format has no such path or the data
    /// does not suit it.
    fn read_null_free_columns(
        &self,
        _part: usize,
        _columns: &[usize],
        _step: usize,
        _batch: usize,
    ) -> Option<Vec<Block>> {
        None
    }
}

/// Receives the columns of one batch, and returns whether it wants another.
pub type BatchSink<'a> = dyn FnMut(Vec<ArrayRef>) -> Result<bool> + 'a;

/// A run of rows that was converted to a block. Bad rows may be absent from the block, but `rows` counts them too.
struct ConvertedRows {
    rows: usize,
    block: Block,
    faults: Faults<String>,
}

pub struct ColumnarFile<P> {
    file: P,
    entries: Vec<Entry>,
}

impl<P: ColumnarFormat + 'static> ColumnarFile<P> {
    pub fn open(file: P, memory: usize) -> Result<Box<dyn FormatReader>> {
        let rows = file.part_rows().iter().fold(0usize, |sum, &rows| sum.saturating_add(rows));
        // pandas stores a frame's index as columns, and lists them in the metadata.
        let pandas = file.schema().metadata().get("pandas").and_then(|json| serde_json::from_str(json).ok());
        let pandas: serde_json::Value = pandas.unwrap_or_default();
        let index = pandas["index_columns"].as_array().map_or(&[][..], Vec::as_slice);
        let entry = |field: &FieldRef| {
            let name = field.name();
            let kind = kind(field.data_type());
            let is_in_place = kind.is_vector() && !file.decodes() && !spark::is_vector(field.data_type());
            Entry {
                // 64-bit values are counted as 32 bits, since they can usually be narrowed to f32.
                bytes_per_value: if is_in_place { 0 } else { element(field.data_type()).size().min(4) },
                is_index: index.iter().any(|index| index == name),
                is_unnamed: name.starts_with("__index_level_"),
                is_ordered: field.dict_is_ordered() == Some(true),
                ..Entry::new(name, rows, kind)
            }
        };
        let mut table = Self { entries: file.schema().fields().iter().map(entry).collect(), file };
        if rows > 0 {
            table.measure(memory)?;
        }
        Ok(Box::new(table))
    }

    /// Finds the width of each column of lists, and the columns of text that hold printed vectors.
    fn measure(&mut self, memory: usize) -> Result<()> {
        let all = || 0..self.entries.len();
        let lists = Vec::from_iter(all().filter(|&column| self.entries[column].kind.is_vector()));
        let texts = Vec::from_iter(all().filter(|&column| self.is_text(column) && !self.entries[column].is_index));
        for (&column, head) in lists.iter().zip(self.columns(&lists, HEAD_ROWS, &MemoryBudget::for_vectors(memory))?) {
            self.entries[column].kind = measure(&head.slice(0, head.len().min(HEAD_ROWS)))?;
        }
        let has_lists =
            self.entries.iter().any(|entry| matches!(entry.kind, EntryKind::Vector { is_uniform: true, .. }));
        // If the first rows of text cannot be read, as when they exceed the budget, the columns stay plain text.
        let heads = self.columns(&texts, HEAD_ROWS, &MemoryBudget::for_columns(memory)).unwrap_or_default();
        for (&column, head) in texts.iter().zip(heads) {
            // If there are real lists too, printed ones are marked as not uniform, so that they are mapped only if
            // named.
            if let EntryKind::Vector { width, is_uniform } = printed::kind(&head.slice(0, head.len().min(HEAD_ROWS)))? {
                self.entries[column].kind = EntryKind::Vector { width, is_uniform: is_uniform && !has_lists };
            }
        }
        Ok(())
    }
}

impl<P: ColumnarFormat> ColumnarFile<P> {
    fn is_text(&self, column: usize) -> bool {
        let data_type = self.file.schema().field(column).data_type();
        matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
    }

    /// Returns the bytes that some columns of a part decompress to.
    fn unpacked_size(&self, part: usize, columns: &[usize]) -> usize {
        let sizes = self.file.unpacked_sizes(part);
        columns.iter().map(|&column| sizes[column]).fold(0, usize::saturating_add)
    }

    /// Reads the vectors. Printed vectors are parsed as f32 if `as_f32` is set, and then the result is `None` if some
    /// value needs f64.
    fn read_blocks(&self, columns: &[usize], as_f32: bool, budget: &MemoryBudget) -> Result<Option<Vec<Block>>> {
        let entries: Vec<_> = columns.iter().map(|&column| &self.entries[column]).collect();
        let width: usize = entries.iter().map(|entry| entry.kind.width()).sum();
        let step = BLOCK_VALUES.div_ceil(width).max(MIN_BATCH_ROWS);
        let is_text = self.is_text(columns[0]);
        let is_in_place = entries[0].bytes_per_value == 0;
        let counted = |block: Block| budget.take(if is_in_place { 0 } else { block.bytes.len() }).map(|()| block);
        let convert = |arrays: &[ArrayRef], first: usize| {
            let rows = step.min(arrays[0].len() - first);
            let arrays: Vec<_> = arrays.iter().map(|array| array.slice(first, rows)).collect();
            let converted = match entries[0].kind {
                _ if is_text => printed::block(&arrays[0], entries[0], as_f32)?,
                EntryKind::Vector { width, .. } => Some(from_lists(&arrays[0], width)?),
                _ => Some(side_by_side(&arrays, &entries)?),
            };
            let Some((block, faults)) = converted else { return Ok(None) };
            let block = counted(if is_in_place { block } else { block.narrowed_if_exact() })?;
            Ok(Some(ConvertedRows { rows, block, faults }))
        };
        // With few parts, each batch is large enough to be converted on all cores.
        let part_count = self.file.part_rows().len();
        let batch = step * rayon::current_num_threads().div_ceil(part_count);
        let read_part = |part| {
            if !self.file.streams() {
                budget.check(self.unpacked_size(part, columns))?;
            }
            let faultless = match entries[0].kind {
                EntryKind::Vector { .. }
                    if is_text || spark::is_vector(self.file.schema().field(columns[0]).data_type()) =>
                {
                    None
                }
                EntryKind::Vector { .. } => self.file.read_uniform_lists(part, columns[0], width),
                _ => self.file.read_null_free_columns(part, columns, step, batch),
            };
            if let Some(blocks) = faultless {
                return blocks
                    .into_iter()
                    .map(|block| {
                        Ok(Some(ConvertedRows { rows: block.rows, block: counted(block)?, faults: Faults::default() }))
                    })
                    .collect();
            }
            let mut batches = vec![];
            self.file.read(part, columns, batch, &mut |arrays| {
                let firsts = (0..arrays[0].len()).into_par_iter().step_by(step);
                batches.extend(firsts.map(|first| convert(&arrays, first)).collect::<Result<Vec<_>>>()?);
                Ok(batches.iter().rev().take(batch / step).all(Option::is_some))
            })?;
            Ok(batches)
        };
        let parts = (0..part_count).into_par_iter().map(read_part).collect::<Result<Vec<_>>>()?;

        let mut blocks = vec![];
        let mut faults = Faults::default();
        let mut first = 0;
        for batch in parts.into_iter().flatten() {
            let Some(ConvertedRows { rows, block, faults: found }) = batch else { return Ok(None) };
            faults.append(found, first);
            first += rows;
            blocks.push(block);
        }
        faults.check().map(|()| Some(blocks))
    }
}

impl<P: ColumnarFormat> FormatReader for ColumnarFile<P> {
    fn format(&self) -> String {
        P::FORMAT.into()
    }

    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn metadata(&self, key: &str) -> Option<&str> {
        self.file.schema().metadata().get(key).map(String::as_str)
    }

    fn is_table(&self) -> bool {
        true
    }

    fn blocks(&self, columns: &[usize], budget: &MemoryBudget) -> Result<Vec<Block>> {
        match self.read_blocks(columns, true, budget)? {
            Some(blocks) => Ok(blocks),
            None => Ok(self.read_blocks(columns, false, budget)?.expect("f64 holds every value")),
        }
    }

    fn columns(&self, columns: &[usize], rows: usize, budget: &MemoryBudget) -> Result<Vec<ArrayRef>> {
        if columns.is_empty() {
            return Ok(vec![]);
        }
        // `wanted` lists each part that is needed, with the number of rows to read from it.
        let mut wanted = vec![];
        let mut left = rows;
        for (part, size) in self.file.part_rows().into_iter().enumerate().filter(|&(_, size)| size > 0) {
            if left > 0 {
                wanted.push((part, size.min(left)));
                left -= size.min(left);
            }
        }
        if rows == usize::MAX || !self.file.streams() {
            budget.check(
                wanted.iter().map(|&(part, _)| self.unpacked_size(part, columns)).fold(0, usize::saturating_add),
            )?;
        }
        // The pieces and the column that joins them are both in memory for a while, unless the pieces stay in the file.
        let copies = 1 + usize::from(self.file.decodes());
        let is_fixed = |&column: &usize| self.file.schema().field(column).data_type().is_primitive();
        let batch = if columns.iter().all(is_fixed) { BLOCK_VALUES } else { CARRIED_BATCH_ROWS };
        let read_part = |(part, mut left): (usize, usize)| {
            let mut batches = vec![];
            self.file.read(part, columns, left.min(batch), &mut |arrays| {
                let arrays = Vec::from_iter(arrays.iter().map(|array| array.slice(0, left.min(array.len()))));
                budget.take(copies * arrays.iter().map(size_of_column).sum::<usize>())?;
                left -= arrays[0].len();
                batches.push(arrays);
                Ok(left > 0)
            })?;
            Ok(batches)
        };
        concatenate(&wanted.into_par_iter().map(read_part).collect::<Result<Vec<_>>>()?.concat(), columns.len())
    }
}
