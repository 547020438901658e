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

/// Every row group repeats the dictionary, so a larger dictionary is left to the parquet crate. Up to this size, a code
/// fits in two bytes.
const MAX_CATEGORIES: usize = 1 << 16;

/// Tells whether a column is a dictionary of strings that [`encode`] can write.
pub fn can_encode(column: &ArrayRef) -> bool {
    column.as_any_dictionary_opt().map(|column| column.values()).is_some_and(|categories| {
        matches!(categories.data_type(), DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
            && (1..=MAX_CATEGORIES).contains(&categories.len())
            && categories.null_count() == 0
    })
}

/// Encodes one row group's part of a column as a dictionary page and one data page of codes. The column must pass
/// [`can_encode`].
pub fn encode(column: &ArrayRef, descriptor: ColumnDescPtr) -> Result<(Bytes, ColumnCloseResult)> {
    let rows = column.len();
    let dictionary = column.as_any_dictionary();
    let categories = arrow_cast::cast(dictionary.values(), &DataType::LargeUtf8)?;
    // In the plain encoding, each string follows its length.
    let mut names = vec![];
    for name in categories.as_string::<i64>().iter().flatten() {
        names.extend((name.len() as u32).to_le_bytes().iter().chain(name.as_bytes()));
    }

    let mut data = vec![];
    if descriptor.max_def_level() > 0 {
        // The definition levels come first, after their length. Each is one bit, which says whether the row has a
        // value.
        let is_valid = arrow_buffer::BooleanBuffer::collect_bool(rows, |row| column.is_valid(row));
        let levels = bit_packed(rows, 1, is_valid.values());
        data.extend((levels.len() as u32).to_le_bytes().into_iter().chain(levels));
    }
    // The codes of the rows that have a value follow their width in bits.
    let code_bytes = if categories.len() <= 256 { 1 } else { 2 };
    let present = dictionary.normalized_keys().into_iter().enumerate().filter(|&(row, _)| column.is_valid(row));
    let codes = Vec::from_iter(present.flat_map(|(_, code)| code.to_le_bytes().into_iter().take(code_bytes)));
    data.push(8 * code_bytes as u8);
    data.extend(bit_packed(codes.len() / code_bytes, 8 * code_bytes, &codes));

    let dictionary_page = Page::DictionaryPage {
        buf: names.into(),
        num_values: categories.len() as u32,
        encoding: Encoding::PLAIN,
        is_sorted: false,
    };
    let data_page = Page::DataPage {
        buf: data.into(),
        num_values: rows as u32,
        encoding: Encoding::RLE_DICTIONARY,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let mut sink = TrackedWrite::new(vec![]);
    let mut write_page = |page: Page| {
        let size = page.buffer().len();
        SerializedPageWriter::new(&mut sink).write_page(CompressedPage::new(page, size)).map(|page| page.offset as i64)
    };
    let dictionary_offset = write_page(dictionary_page)?;
    let data_offset = write_page(data_page)?;
    let bytes = Bytes::from(sink.into_inner()?);
    let metadata = ColumnChunkMetaData::builder(descriptor)
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
        .set_num_values(rows as i64)
        .set_dictionary_page_offset(Some(dictionary_offset))
        .set_data_page_offset(data_offset)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(bytes.len() as i64)
        .build()?;
    let summary = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: rows as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok((bytes, summary))
}

/// Returns one bit-packed run of Parquet's RLE/bit-packing hybrid encoding, for `count` values of `bits` bits that are
/// already `packed`. The run is a varint of `groups << 1 | 1`, and then that many groups of eight values, padded with
/// zeros.
fn bit_packed(count: usize, bits: usize, packed: &[u8]) -> Vec<u8> {
    let groups = count.div_ceil(8);
    let mut run = vec![];
    let mut header = groups << 1 | 1;
    while header >= 128 {
        run.push(header as u8 | 128);
        header >>= 7;
    }
    run.push(header as u8);
    run.extend(packed.iter().chain(std::iter::repeat(&0)).take(groups * bits));
    run
}
