//! A Parquet column of categories, encoded so that its dictionary keeps their order.
//!
//! pandas takes a column's categories from its dictionary page. The parquet crate fills that page in the order in which
//! the values appear, and leaves out the unused ones, so here the pages are made by hand.

use arrow_array::{Array, ArrayRef, cast::AsArray};
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::{
    basic::Encoding,
    column::{
        page::{CompressedPage, Page, PageWriter},
        writer::ColumnCloseResult,
    },
    errors::Result,
    file::{
        metadata::ColumnChunkMetaData,
        writer::{SerializedPageWriter, TrackedWrite},
    },
    schema::types::ColumnDescPtr,
};

/// Every row group repeats the dictionary, so a larger one is left to the usual writer. Its codes fit two bytes.
const MOST_CATEGORIES: usize = 1 << 16;

pub fn are_categories(column: &ArrayRef) -> bool {
    column.as_any_dictionary_opt().map(|column| column.values()).is_some_and(|categories| {
        matches!(categories.data_type(), DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
            && (1..=MOST_CATEGORIES).contains(&categories.len())
            && categories.null_count() == 0
    })
}

/// One row group's part of a column that `are_categories`, as a dictionary page and a page of codes.
pub fn encode(column: &ArrayRef, descriptor: ColumnDescPtr) -> Result<(Bytes, ColumnCloseResult)> {
    let (rows, dictionary) = (column.len(), column.as_any_dictionary());
    let categories = arrow_cast::cast(dictionary.values(), &DataType::LargeUtf8)?;
    let mut names = vec![];
    for name in categories.as_string::<i64>().iter().flatten() {
        names.extend((name.len() as u32).to_le_bytes().iter().chain(name.as_bytes()));
    }

    let mut data = vec![];
    if descriptor.max_def_level() > 0 {
        // A level of one bit says whether the row has a value.
        let is_valid = arrow_buffer::BooleanBuffer::collect_bool(rows, |row| column.is_valid(row));
        let levels = bit_packed(rows, 1, is_valid.values());
        data.extend((levels.len() as u32).to_le_bytes().into_iter().chain(levels));
    }
    let width = if categories.len() <= 256 { 1 } else { 2 };
    let present = dictionary.normalized_keys().into_iter().enumerate().filter(|&(row, _)| column.is_valid(row));
    let codes = Vec::from_iter(present.flat_map(|(_, code)| code.to_le_bytes().into_iter().take(width)));
    data.push(8 * width as u8);
    data.extend(bit_packed(codes.len() / width, 8 * width, &codes));

    let pages = [
        Page::DictionaryPage {
            buf: names.into(),
            num_values: categories.len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        },
        Page::DataPage {
            buf: data.into(),
            num_values: rows as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        },
    ];
    let (mut sink, mut starts) = (TrackedWrite::new(vec![]), vec![]);
    for page in pages {
        let size = page.buffer().len();
        starts.push(SerializedPageWriter::new(&mut sink).write_page(CompressedPage::new(page, size))?.offset as i64);
    }
    let bytes = Bytes::from(sink.into_inner()?);
    let metadata = ColumnChunkMetaData::builder(descriptor)
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
        .set_num_values(rows as i64)
        .set_dictionary_page_offset(Some(starts[0]))
        .set_data_page_offset(starts[1])
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(bytes.len() as i64)
        .build()?;
    let (bytes_written, rows_written) = (bytes.len() as u64, rows as u64);
    Ok((
        bytes,
        ColumnCloseResult {
            bytes_written,
            rows_written,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        },
    ))
}

/// One run of Parquet's hybrid encoding: the number of groups of eight values, as a flagged varint, and then their bits.
fn bit_packed(count: usize, bits: usize, packed: &[u8]) -> Vec<u8> {
    let groups = count.div_ceil(8);
    let (mut run, mut header) = (vec![], groups << 1 | 1);
    while header >= 128 {
        run.push(header as u8 | 128);
        header >>= 7;
    }
    run.push(header as u8);
    run.extend(packed.iter().chain(std::iter::repeat(&0)).take(groups * bits));
    run
}
