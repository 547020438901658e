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

/// The ids of the fields `FileMetaData.schema` and `SchemaElement.num_children`.
const SCHEMA: i64 = 2;
const CHILDREN: i64 = 5;

pub fn parquet_metadata(file: &Bytes) -> Result<ArrowReaderMetadata> {
    let missing = || damaged("it has no footer");
    let (rest, tail) = file.split_last_chunk().ok_or_else(missing)?;
    let tail = FooterTail::try_new(tail).map_err(damaged)?;
    let footer = &rest[rest.len().checked_sub(tail.metadata_length()).ok_or_else(missing)?..];
    check_nesting(Thrift(footer).schema_depth().ok_or_else(|| damaged("its schema is malformed"))?)?;
    // Given the first schema, the decoder passes over any second one.
    let schema = ParquetMetaDataReader::decode_schema(footer).map_err(damaged)?;
    ArrowReaderMetadata::load(file, ArrowReaderOptions::new().with_parquet_schema(schema)).map_err(damaged)
}

/// The bytes that are still to be read. Each method gives `None` if they are malformed.
struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    /// The most levels below the root, in which a plain column is at level 1.
    fn schema_depth(&mut self) -> Option<usize> {
        let mut id = 0;
        while let Some(kind) = self.field(&mut id)?.filter(|_| id != SCHEMA) {
            self.skip(kind, NESTING)?;
        }
        // For each group that is open, how many of its children are still to come.
        let (mut open, mut depth) = (Vec::new(), 0);
        for _ in 0..self.list()?.0 {
            depth = depth.max(open.len());
            open.last_mut().into_iter().for_each(|left| *left -= 1);
            open.push(self.children()?);
            while open.pop_if(|left| *left == 0).is_some() {}
        }
        Some(depth)
    }

    /// Reads one element of the schema.
    fn children(&mut self) -> Option<u32> {
        let (mut id, mut children) = (0, 0);
        while let Some(kind) = self.field(&mut id)? {
            match id {
                CHILDREN => children = self.signed()?.try_into().ok()?,
                _ => self.skip(kind, NESTING)?,
            }
        }
        Some(children)
    }

    /// Moves `id` on to a struct's next field, and gives that field's type, unless the struct has ended.
    fn field(&mut self, id: &mut i64) -> Option<Option<u8>> {
        let (step, kind) = self.nibbles()?;
        if kind != 0 {
            *id = if step == 0 { i16::try_from(self.signed()?).ok()?.into() } else { *id + i64::from(step) };
        }
        Some((kind != 0).then_some(kind))
    }

    /// A list's length, and the type of its items.
    fn list(&mut self) -> Option<(u64, u8)> {
        let (length, kind) = self.nibbles()?;
        Some((if length == 15 { self.unsigned()? } else { length.into() }, kind))
    }

    /// Passes over a value of any type that a schema can hold.
    fn skip(&mut self, kind: u8, levels: usize) -> Option<()> {
        let (mut id, levels) = (0, levels.checked_sub(1)?);
        let bytes = match kind {
            // A boolean's type is its value.
            1 | 2 => 0,
            // A byte, the longer integers, a double and a string.
            3 => 1,
            4..=6 => self.unsigned().map(|_| 0)?,
            7 => 8,
            8 => self.unsigned()?,
            // A list or set, in which a boolean takes a byte.
            9 | 10 => {
                let (length, kind) = self.list()?;
                return (0..length).try_for_each(|_| self.skip(kind.max(3), levels));
            }
            // A struct.
            12 => {
                while let Some(kind) = self.field(&mut id)? {
                    self.skip(kind, levels)?;
                }
                0
            }
            _ => return None,
        };
        self.0.split_off(..usize::try_from(bytes).ok()?).map(drop)
    }

    fn nibbles(&mut self) -> Option<(u8, u8)> {
        self.0.split_off_first().map(|byte| (byte >> 4, byte & 15))
    }

    /// Seven bits to a byte, the lowest first.
    fn unsigned(&mut self) -> Option<u64> {
        let last = self.0.iter().take(10).position(|&byte| byte < 128)?;
        Some(self.0.split_off(..=last)?.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 127)))
    }

    /// The sign is in the lowest bit.
    fn signed(&mut self) -> Option<i64> {
        self.unsigned().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }
}
