//! Decodes one row group's column of float lists on all cores.
//!
//! Writers put up to a million rows in a group, and the Arrow reader decodes a group on one core, since a page does not
//! say which rows it holds. If all lists are equally long, though, the rows follow from the count of values before the
//! page.

use std::{ops::Range, sync::Arc};

use arrow_buffer::{ArrowNativeType, Buffer};
use bytes::Bytes;
use parquet::{
    basic::Type,
    column::{page::PageReader, reader::ColumnReaderImpl},
    data_type::{DataType, DoubleType, FloatType},
    file::{metadata::ColumnChunkMetaData, serialized_reader::SerializedPageReader},
};
use rayon::prelude::*;

use crate::vectors::{BLOCK_VALUES, Block, Element, consolidate};

/// A shorter span would fill too few huge pages. Tests use small spans, so that a small file has several.
const MIN_SPAN_VALUES: usize = if cfg!(test) { 1 } else { 1 << 21 };

/// A column chunk that is expected to hold `rows` lists of `width` values.
pub struct PagedLists<'a> {
    pub file: &'a Bytes,
    pub chunk: &'a ColumnChunkMetaData,
    pub rows: usize,
    pub width: usize,
}

/// Where a span of consecutive pages, which one core decodes, begins.
#[derive(Clone, Copy)]
struct SpanStart {
    page: usize,
    /// The number of values on all earlier pages.
    value: usize,
}

impl PagedLists<'_> {
    /// Decodes the column, or returns `None` unless it is `rows` lists of `width` floats with no null.
    pub fn blocks(&self) -> Option<Vec<Block>> {
        let total = self.rows.checked_mul(self.width)?;
        let read = match self.chunk.column_type() {
            Type::FLOAT => Self::read::<FloatType>,
            Type::DOUBLE => Self::read::<DoubleType>,
            _ => return None,
        };
        let mut spans = vec![SpanStart { page: 0, value: 0 }];
        let mut values = 0usize;
        let mut pages = self.pages(0)?;
        let span = total.div_ceil(4 * rayon::current_num_threads()).max(MIN_SPAN_VALUES);
        for number in 0.. {
            let Some(page) = pages.peek_next_page().ok()? else { break };
            if values >= spans[spans.len() - 1].value + span {
                spans.push(SpanStart { page: number, value: values });
            }
            values = values.checked_add(page.num_levels.filter(|_| !page.is_dict).unwrap_or(0))?;
            pages.skip_next_page().ok()?;
        }
        if values != total {
            return None;
        }
        // This one only marks the end of the last span.
        spans.push(SpanStart { page: 0, value: total });
        let blocks = spans.par_windows(2).map(|pair| read(self, pair[0].page, pair[0].value..pair[1].value));
        Some(blocks.collect::<Option<Vec<_>>>()?.concat())
    }

    /// Returns a reader of the pages after the first `skipped`. A skipped dictionary page is still loaded if a later
    /// page needs it.
    fn pages(&self, skipped: usize) -> Option<SerializedPageReader<Bytes>> {
        let mut pages = SerializedPageReader::new(Arc::new(self.file.clone()), self.chunk, self.rows, None).ok()?;
        (0..skipped).try_for_each(|_| pages.skip_next_page()).ok()?;
        Some(pages)
    }

    /// Reads the rows whose first value lies in the range `values`, which begins at the start of `page`.
    fn read<T: DataType<T: ArrowNativeType>>(&self, page: usize, values: Range<usize>) -> Option<Vec<Block>> {
        let mut reader = ColumnReaderImpl::<T>::new(self.chunk.column_descr_ptr(), Box::new(self.pages(page)?));
        let (mut definitions, mut repetitions) = (vec![], vec![]);
        let mut next = |rows: usize, count: usize| {
            let mut values = Vec::with_capacity(count);
            definitions.clear();
            repetitions.clear();
            let read = reader.read_records(rows, Some(&mut definitions), Some(&mut repetitions), &mut values).ok()?;
            // A repetition level of 0 begins a row, and a level without a value is a null.
            let is_uniform = repetitions.iter().step_by(self.width).skip(1).all(|&level| level == 0);
            (read == (rows, count, count) && is_uniform).then_some(values)
        };
        let rows = values.start.div_ceil(self.width)..values.end.div_ceil(self.width);
        if let rest @ 1.. = rows.start * self.width - values.start {
            // The page begins within a row, which belongs to the span before.
            next(1, rest)?;
        }
        let element = Element::float(size_of::<T::T>())?;
        let step = BLOCK_VALUES.div_ceil(self.width);
        let block = |first: usize| {
            let count = step.min(rows.end - first);
            Some(
                Block::packed(Buffer::from_vec(next(count, count * self.width)?), element, self.width)
                    .narrowed_if_exact(),
            )
        };
        let blocks = consolidate(rows.clone().step_by(step).map_while(block), rows.len());
        (blocks.iter().map(|block| block.rows).sum::<usize>() == rows.len()).then_some(blocks)
    }
}

#[cfg(test)]
mod tests {
    use parquet::file::metadata::ParquetMetaDataReader;

    use super::*;

    /// The file's pages end within rows, and only its first ones use the dictionary.
    #[test]
    fn spans_of_pages_give_the_rows_in_order() {
        let file = Bytes::from(std::fs::read("tests/data/pages.parquet").unwrap());
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
        let lists =
            |column| PagedLists { file: &file, chunk: metadata.row_group(0).column(column), rows: 100, width: 7 };
        let blocks = lists(0).blocks().unwrap();
        assert!(blocks.len() > 2);
        let expected: Vec<_> = (0..700u16).map(f32::from).collect();
        assert_eq!(blocks.iter().flat_map(Block::to_vec).collect::<Vec<_>>(), bytemuck::cast_slice::<_, u8>(&expected));
        assert!(lists(1).blocks().is_none(), "two rows of 6 and 8 values");
        assert!(lists(2).blocks().is_none(), "a null value");
    }
}
