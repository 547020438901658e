//! One HDF5 dataset, or one field of a compound dataset.

use std::sync::Arc;

use arrow_array::{ArrayRef, LargeStringArray};
use arrow_buffer::Buffer;
use hdf5_reader::{
    ByteOrder, Dataset, Datatype, H5Type, SliceInfo, SliceInfoElem, dtype_element_size,
    messages::{
        HdfMessage,
        datatype::{StringSize, VarLenKind},
        layout::DataLayout,
    },
};
use rayon::prelude::*;

use super::File;
use crate::{
    error::{Result, invalid},
    input::{
        block::{BLOCK, Block, by_size},
        element::Element,
        formats::{
            arrays::{self, Arrays, Form, Values},
            damaged,
        },
        limits,
    },
};

#[derive(Clone)]
pub struct Array {
    file: Arc<File>,
    dataset: Dataset,
    /// The dataset's axes, and then those of its type if that is an array.
    shape: Vec<usize>,
    item: Datatype,
    /// Where the field begins in a row of a compound dataset.
    offset: usize,
}

impl Array {
    pub fn at(file: &Arc<File>, path: &str) -> Result<Self> {
        Ok(Self::whole(file, file.hdf5.dataset(path).map_err(damaged)?))
    }

    fn whole(file: &Arc<File>, dataset: Dataset) -> Self {
        let (item, shape) = (dataset.dtype().clone(), dataset.shape().iter().map(|&length| length as usize).collect());
        Self { file: file.clone(), dataset, shape, item, offset: 0 }
    }

    /// The dataset under its `name`, or each of its fields as `name/field`.
    pub fn with_fields(file: &Arc<File>, name: &str, dataset: Dataset) -> Result<Vec<(String, Self)>> {
        let whole = Self::whole(file, dataset);
        let (Datatype::Compound { size, fields }, [_]) = (&whole.item, &whole.shape[..]) else {
            return Ok(vec![(name.into(), whole)]);
        };
        let field = |field: &hdf5_reader::CompoundField| {
            let offset = field.byte_offset as usize;
            if dtype_element_size(&field.datatype).map_err(damaged)?.saturating_add(offset) > *size as usize {
                return Err(damaged("a field lies outside its record"));
            }
            let mut array = Self { item: field.datatype.clone(), offset, ..whole.clone() };
            if let Datatype::Array { base, dims } = &field.datatype {
                array.item = (**base).clone();
                array.shape.extend(dims.iter().map(|&length| length as usize));
            }
            Ok((format!("{name}/{}", field.name), array))
        };
        fields.iter().map(field).collect()
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn add_to(self, arrays: &mut Arrays, name: &str) {
        let form = match number(&self.item) {
            Some((element, ByteOrder::LittleEndian)) if self.in_place().is_some() => Form::InPlace(element),
            Some((element, _)) => Form::Decoded(element),
            None if self.is_text() => Form::Column,
            None => return arrays.refuse(name, "has a type that is neither a number nor one text a row"),
        };
        arrays.add(name, &self.shape.clone(), form, move || self.values());
    }

    pub fn column(&self) -> Result<ArrayRef> {
        self.values()?.into_column(arrays::width(&self.shape))
    }

    fn is_text(&self) -> bool {
        self.shape.len() == 1
            && matches!(self.item, Datatype::String { .. } | Datatype::VarLen { kind: VarLenKind::String, .. })
    }

    fn is_field(&self) -> bool {
        matches!(self.dataset.dtype(), Datatype::Compound { .. })
    }

    fn values(&self) -> Result<Values> {
        let (rows, width) = (self.shape.first().copied().unwrap_or(0), arrays::width(&self.shape));
        if rows == 0 || width == 0 {
            return Ok(Values::Numbers(vec![]));
        }
        // Chunks that were never written take no room, so a small file can declare any size.
        let size = self.dataset.raw_byte_len().map_err(damaged)?;
        limits::check_expansion(size, self.file.bytes.len())?;
        let Some((element, order)) = number(&self.item) else { return self.text(size / rows).map(Values::Column) };

        let block =
            |bytes: Buffer| Block { bytes: bytes.slice(self.offset), element, rows, width, stride: size / rows };
        let mut blocks = match (self.in_place(), self.dataset.chunks()) {
            (Some(bytes), _) => vec![block(bytes)],
            (None, Some(chunk)) if !self.is_field() => self.chunked(element, chunk[0] as usize)?,
            (None, _) => vec![block(self.dataset.read_raw_bytes().map_err(damaged)?.into())],
        };
        if order == ByteOrder::BigEndian {
            blocks = blocks.into_par_iter().map(Block::byte_swapped).collect();
        }
        // h5py stores a boolean as an enumeration.
        let is_flag = matches!(&self.item, Datatype::Enum { members, .. } if members.iter().map(|m| &m.name).eq(["FALSE", "TRUE"]));
        Ok(if is_flag && element.size() == 1 { Values::Flags(blocks) } else { Values::Numbers(blocks) })
    }

    /// The dataset's bytes within the file, if it is stored in one piece.
    fn in_place(&self) -> Option<Buffer> {
        let File { hdf5, bytes } = &*self.file;
        let header = hdf5.get_or_parse_header(self.dataset.address()).ok()?;
        let (address, size) = header.messages.iter().find_map(|message| match message {
            HdfMessage::DataLayout(message) => match message.layout {
                DataLayout::Contiguous { address, size } => Some((address, size as usize)),
                _ => None,
            },
            _ => None,
        })?;
        let start = address.checked_add(hdf5.superblock().base_address)? as usize;
        let data = bytes
            .get(start..)?
            .get(..size)
            .filter(|_| self.dataset.raw_byte_len().is_ok_and(|needed| needed == size))?;
        Some(bytes.slice_ref(data).into())
    }

    /// Decodes whole rows of chunks in parallel.
    fn chunked(&self, element: Element, chunk_rows: usize) -> Result<Vec<Block>> {
        let (rows, width) = (self.shape[0], arrays::width(&self.shape));
        let step = BLOCK.div_ceil(width).next_multiple_of(chunk_rows.max(1));
        let read = |first: usize| {
            let mut slice = SliceInfo::all(self.shape.len());
            slice.selections[0] =
                SliceInfoElem::Slice { start: first as u64, end: rows.min(first + step) as u64, step: 1 };
            Ok(Block::packed(by_size!(element, read_slice(&self.dataset, &slice))?.into(), element, width))
        };
        (0..rows).into_par_iter().step_by(step).map(read).collect()
    }

    /// `stride` is the size of a row.
    fn text(&self, stride: usize) -> Result<ArrayRef> {
        if !self.is_text() {
            return Err(invalid!("`{}` holds neither numbers nor text", self.dataset.name()));
        }
        let string = |row: &[u8]| {
            let row = &row[self.offset..];
            let bytes = match self.item {
                Datatype::String { size: StringSize::Fixed(size), .. } => row[..size as usize].to_vec(),
                _ => self.dataset.resolve_vlen_reference_bytes(row, 1).map_err(damaged)?,
            };
            Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
        };
        let rows = self.dataset.read_raw_bytes().map_err(damaged)?;
        let strings = rows.chunks(stride.max(1)).map(|row| string(row).map(Some));
        Ok(Arc::new(strings.collect::<Result<LargeStringArray>>()?))
    }
}

fn number(item: &Datatype) -> Option<(Element, ByteOrder)> {
    match *item {
        Datatype::FixedPoint { size, signed, byte_order } => Some((Element::integer(size.into(), signed)?, byte_order)),
        Datatype::FloatingPoint { size, byte_order } => Some((Element::float(size.into())?, byte_order)),
        Datatype::Enum { ref base, .. } => number(base),
        _ => None,
    }
}

fn read_slice<const N: usize>(dataset: &Dataset, slice: &SliceInfo) -> Result<Vec<u8>> {
    let values = dataset.read_slice::<Raw<N>>(slice).map_err(damaged)?.into_raw_vec_and_offset().0;
    Ok(values.into_iter().map(|Raw(bytes)| bytes).collect::<Vec<_>>().into_flattened())
}

/// A value of any type, as its bytes.
#[derive(Clone)]
#[repr(transparent)]
struct Raw<const N: usize>([u8; N]);

impl<const N: usize> H5Type for Raw<N> {
    fn hdf5_type() -> Datatype {
        Datatype::Opaque { size: N as u32, tag: String::new() }
    }

    fn from_bytes(bytes: &[u8], _: &Datatype) -> hdf5_reader::error::Result<Self> {
        let bytes =
            bytes.first_chunk().ok_or_else(|| hdf5_reader::error::Error::InvalidData("a value is cut short".into()))?;
        Ok(Self(*bytes))
    }

    fn element_size(_: &Datatype) -> usize {
        N
    }

    fn native_copy_compatible(datatype: &Datatype) -> bool {
        dtype_element_size(datatype).is_ok_and(|size| size == N)
    }
}
