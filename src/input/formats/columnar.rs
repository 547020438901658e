//! Files of Arrow columns, read a part at a time on all cores.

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
        budget::{Budget, size_of_column},
        concatenate::concatenate,
        entry::{Entry, EntryKind},
        format_reader::FormatReader,
    },
    vectors::{BLOCK, Block, Faults},
};

/// How many rows tell the width of a list column.
const HEAD: usize = 16;
/// Carried columns are counted against the memory after this many rows, so long texts cannot overrun it by much.
const CARRIED_BATCH: usize = 1024;
/// Each batch costs a fixed time for each column, which this many rows repay.
const LEAST_BATCH: usize = 256;

/// A format that stores Arrow columns in parts, each of which can be decoded by itself.
pub trait Parts: Send + Sync {
    const FORMAT: &str;
    /// For each column, about how many bytes a part of it unpacks to.
    fn unpacked_sizes(&self, part: usize) -> Vec<usize>;
    /// Whether a part is unpacked a page at a time, and so need not fit in memory.
    fn streams(&self) -> bool {
        false
    }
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

pub struct ColumnarFile<P> {
    file: P,
    entries: Vec<Entry>,
}

impl<P: Parts + 'static> ColumnarFile<P> {
    pub fn open(file: P, memory: usize) -> Result<Box<dyn FormatReader>> {
        let rows = file.parts().iter().fold(0usize, |sum, &rows| sum.saturating_add(rows));
        // pandas stores a frame's index as columns, and lists them in the metadata.
        let pandas = file.schema().metadata().get("pandas").and_then(|json| serde_json::from_str(json).ok());
        let pandas: serde_json::Value = pandas.unwrap_or_default();
        let index = pandas["index_columns"].as_array().map_or(&[][..], Vec::as_slice);
        let entry = |field: &FieldRef| {
            let (name, kind) = (field.name(), kind(field.data_type()));
            let is_in_place = kind.is_vector() && !file.decodes() && !spark::is_vector(field.data_type());
            Entry {
                // 64-bit values are counted as the 32 bits that they usually shrink to.
                cost: if is_in_place { 0 } else { element(field.data_type()).size().min(4) },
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
        for (&column, head) in lists.iter().zip(self.columns(&lists, HEAD, &Budget::for_vectors(memory))?) {
            self.entries[column].kind = measure(&head.slice(0, head.len().min(HEAD)))?;
        }
        let has_lists = self.entries.iter().any(|entry| matches!(entry.kind, EntryKind::Vector { even: true, .. }));
        // Text that is too large to look at can only be passed over.
        let heads = self.columns(&texts, HEAD, &Budget::for_columns(memory)).unwrap_or_default();
        for (&column, head) in texts.iter().zip(heads) {
            // Beside real lists, printed ones are mapped only if they are named.
            if let EntryKind::Vector { width, even } = printed::kind(&head.slice(0, head.len().min(HEAD)))? {
                self.entries[column].kind = EntryKind::Vector { width, even: even && !has_lists };
            }
        }
        Ok(())
    }
}

impl<P: Parts> ColumnarFile<P> {
    fn is_text(&self, column: usize) -> bool {
        let data_type = self.file.schema().field(column).data_type();
        matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
    }

    /// The bytes that some columns of a part unpack to.
    fn unpacked_size(&self, part: usize, columns: &[usize]) -> usize {
        let sizes = self.file.unpacked_sizes(part);
        columns.iter().map(|&column| sizes[column]).fold(0, usize::saturating_add)
    }

    /// Reads the vectors. Those that are text are read as f32 if `single` is set, which gives `None` if that is too little.
    fn read_blocks(&self, columns: &[usize], single: bool, budget: &Budget) -> Result<Option<Vec<Block>>> {
        let entries: Vec<_> = columns.iter().map(|&column| &self.entries[column]).collect();
        let width: usize = entries.iter().map(|entry| entry.kind.width()).sum();
        let (step, is_text) = (BLOCK.div_ceil(width).max(LEAST_BATCH), self.is_text(columns[0]));
        let counted =
            |block: Block| budget.take(if entries[0].cost == 0 { 0 } else { block.bytes.len() }).map(|()| block);
        let convert = |arrays: &[ArrayRef], first: usize| {
            let rows = step.min(arrays[0].len() - first);
            let arrays: Vec<_> = arrays.iter().map(|array| array.slice(first, rows)).collect();
            let converted = match entries[0].kind {
                _ if is_text => printed::block(&arrays[0], entries[0], single)?,
                EntryKind::Vector { width, .. } => Some(from_lists(&arrays[0], width)?),
                _ => Some(side_by_side(&arrays, &entries)?),
            };
            let Some((block, faults)) = converted else { return Ok(None) };
            Ok(Some((rows, counted(if entries[0].cost == 0 { block } else { block.shrunk() })?, faults)))
        };
        // With few parts, each batch is large enough to be converted on all cores.
        let parts = self.file.parts().len();
        let batch = step * rayon::current_num_threads().div_ceil(parts);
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
                EntryKind::Vector { .. } => self.file.even_lists(part, columns[0], width),
                _ => self.file.full_columns(part, columns, step, batch),
            };
            if let Some(blocks) = faultless {
                return blocks
                    .into_iter()
                    .map(|block| Ok(Some((block.rows, counted(block)?, Faults::default()))))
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
        let parts = (0..parts).into_par_iter().map(read_part).collect::<Result<Vec<_>>>()?;

        let (mut blocks, mut faults, mut first) = (vec![], Faults::default(), 0);
        for batch in parts.into_iter().flatten() {
            let Some((rows, block, found)) = batch else { return Ok(None) };
            faults.append(found, first);
            first += rows;
            blocks.push(block);
        }
        faults.check().map(|()| Some(blocks))
    }
}

impl<P: Parts> FormatReader for ColumnarFile<P> {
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

    fn blocks(&self, columns: &[usize], budget: &Budget) -> Result<Vec<Block>> {
        match self.read_blocks(columns, true, budget)? {
            Some(blocks) => Ok(blocks),
            None => Ok(self.read_blocks(columns, false, budget)?.expect("f64 holds every value")),
        }
    }

    fn columns(&self, columns: &[usize], rows: usize, budget: &Budget) -> Result<Vec<ArrayRef>> {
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
        if rows == usize::MAX || !self.file.streams() {
            budget.check(
                wanted.iter().map(|&(part, _)| self.unpacked_size(part, columns)).fold(0, usize::saturating_add),
            )?;
        }
        // The pieces and the column that joins them are both in memory for a while, unless the pieces stay in the file.
        let copies = 1 + usize::from(self.file.decodes());
        let is_fixed = |&column: &usize| self.file.schema().field(column).data_type().is_primitive();
        let batch = if columns.iter().all(is_fixed) { BLOCK } else { CARRIED_BATCH };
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
