//! A Parquet file's footer, decoded only once its schema is known to be shallow.
//!
//! The schema is stored as a flat list, in Thrift's compact protocol. The parquet crate builds its tree
//! by recursion with no limit, and has no way to show the list, so the list is walked here first.

use bytes::Bytes;
use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
    file::metadata::{FooterTail, ParquetMetaDataReader},
};

use super::{NESTING, check_nesting, damaged};
use crate::error::Result;

/// This is the Thrift id of the field `FileMetaData.schema`.
const SCHEMA_FIELD: i64 = 2;
/// This is the Thrift id of the field `SchemaElement.num_children`.
const CHILDREN_FIELD: i64 = 5;

// These are the type codes of the compact protocol. `STOP` ends a struct.
const STOP: u8 = 0;
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const STRUCT: u8 = 12;

/// Decodes a file's footer, and refuses a schema that nests deeper than [`NESTING`] levels.
pub fn parquet_metadata(file: &Bytes) -> Result<ArrowReaderMetadata> {
    let missing = || damaged("it has no footer");
    let (rest, tail) = file.split_last_chunk().ok_or_else(missing)?;
    let tail = FooterTail::try_new(tail).map_err(damaged)?;
    let footer = &rest[rest.len().checked_sub(tail.metadata_length()).ok_or_else(missing)?..];
    check_nesting(ThriftReader(footer).schema_depth().ok_or_else(|| damaged("its schema is malformed"))?)?;
    // Once it is given the first schema, the decoder skips any second one, whose depth has not been checked.
    let schema = ParquetMetaDataReader::decode_schema(footer).map_err(damaged)?;
    ArrowReaderMetadata::load(file, ArrowReaderOptions::new().with_parquet_schema(schema)).map_err(damaged)
}

/// A reader holds the bytes that are still to be read. Each method returns `None` if they are malformed.
struct ThriftReader<'a>(&'a [u8]);

impl ThriftReader<'_> {
    /// Returns the depth of the schema, in which a plain column has depth 1.
    fn schema_depth(&mut self) -> Option<usize> {
        let mut id = 0;
        loop {
            let kind = self.field_header(&mut id)?;
            if kind == STOP || id == SCHEMA_FIELD {
                break;
            }
            self.skip(kind, NESTING)?;
        }
        // The list is in depth-first order. For each open group, this counts the children that are still to come.
        let mut open_groups = Vec::new();
        let mut depth = 0;
        let (elements, _) = self.list_header()?;
        for _ in 0..elements {
            depth = depth.max(open_groups.len());
            if let Some(remaining) = open_groups.last_mut() {
                *remaining -= 1;
            }
            open_groups.push(self.child_count()?);
            while open_groups.pop_if(|remaining| *remaining == 0).is_some() {}
        }
        Some(depth)
    }

    /// Reads one element of the schema, and returns its number of children.
    fn child_count(&mut self) -> Option<u32> {
        let mut id = 0;
        let mut child_count = 0;
        loop {
            match self.field_header(&mut id)? {
                STOP => return Some(child_count),
                _ if id == CHILDREN_FIELD => child_count = self.zigzag()?.try_into().ok()?,
                kind => self.skip(kind, NESTING)?,
            }
        }
    }

    /// Advances `id` to a struct's next field and returns that field's type, or returns `STOP` at the struct's end.
    fn field_header(&mut self, id: &mut i64) -> Option<u8> {
        let (delta, kind) = self.nibbles()?;
        if kind != STOP {
            *id = if delta == 0 { i16::try_from(self.zigzag()?).ok()?.into() } else { *id + i64::from(delta) };
        }
        Some(kind)
    }

    /// Reads a list's header, and returns its length and the type of its items.
    fn list_header(&mut self) -> Option<(u64, u8)> {
        let (length, kind) = self.nibbles()?;
        Some((if length == 15 { self.varint()? } else { length.into() }, kind))
    }

    /// Skips a value of any type that a schema can hold, provided that it nests no deeper than `levels`.
    fn skip(&mut self, kind: u8, levels: usize) -> Option<()> {
        let levels = levels.checked_sub(1)?;
        let bytes = match kind {
            // A boolean field has its value in its type.
            TRUE | FALSE => 0,
            BYTE => 1,
            I16 | I32 | I64 => return self.varint().map(drop),
            DOUBLE => 8,
            BINARY => self.varint()?,
            LIST | SET => {
                let (length, item_kind) = self.list_header()?;
                // In a list, a boolean takes a byte.
                return (0..length).try_for_each(|_| self.skip(item_kind.max(BYTE), levels));
            }
            STRUCT => {
                let mut id = 0;
                loop {
                    match self.field_header(&mut id)? {
                        STOP => return Some(()),
                        field_kind => self.skip(field_kind, levels)?,
                    }
                }
            }
            _ => return None,
        };
        self.0.split_off(..usize::try_from(bytes).ok()?).map(drop)
    }

    /// Reads a byte, and returns its high and its low four bits.
    fn nibbles(&mut self) -> Option<(u8, u8)> {
        self.0.split_off_first().map(|byte| (byte >> 4, byte & 15))
    }

    /// Reads a varint, which has seven bits in each byte, the lowest first.
    fn varint(&mut self) -> Option<u64> {
        let last = self.0.iter().take(10).position(|&byte| byte < 128)?;
        Some(self.0.split_off(..=last)?.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 127)))
    }

    /// Reads a zigzag varint, which has its sign in the lowest bit.
    fn zigzag(&mut self) -> Option<i64> {
        self.varint().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }
}
