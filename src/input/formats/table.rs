//! Files of Arrow columns, read a part at a time on all cores.

use arrow_array::{Array, ArrayRef};
use arrow_schema::Schema;
use rayon::prelude::*;

use super::rows::{element, from_lists, kind, measure, side_by_side};
use crate::{
    error::Result,
    input::{
        block::{BLOCK, Block},
        concatenate::concatenate,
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
