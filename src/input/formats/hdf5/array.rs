//! One HDF5 dataset, or one field of a compound dataset.

use std::sync::Arc;

use arrow_array::{ArrayRef, LargeStringArray};
use arrow_buffer::Buffer;
use hdf5_reader::{
    ByteOrder, Dataset, Datatype, H5Type, SliceInfo, SliceInfoElem, dtype_element_size,
    messages::{
        HdfMessage,
        datatype::{StringSize, VarLenKind},
        layout::{ChunkIndexing, DataLayout},
    },
};
use rayon::prelude::*;

use super::file::{HdfSource, unreadable};
use crate::{
    error::{Result, invalid},
    files::damaged,
    input::{
        budget::MemoryBudget,
        entry::Entry,
        formats::arrays::{self, ArrayForm, ArrayValues, NamedArrays},
    },
    vectors::{BLOCK_VALUES, Block, Element, by_element_size, from_fortran},
};

#[derive(Clone)]
pub struct DatasetArray {
    file: Arc<HdfSource>,
    dataset: Dataset,
    /// The dataset's axes as they are stored, and then those of its type if that is an array.
    shape: Vec<usize>,
    item: Datatype,
    /// The byte offset of the field within a row of a compound dataset.
    offset: usize,
    /// Whether the rows are the dataset's last axis.
    is_transposed: bool,
}

impl DatasetArray {
    pub fn at(file: &Arc<HdfSource>, path: &str) -> Result<Self> {
        Ok(Self::whole(file, file.hdf5.dataset(path).map_err(unreadable)?))
    }

    fn whole(file: &Arc<HdfSource>, dataset: Dataset) -> Self {
        let item = dataset.dtype().clone();
        let shape = dataset.shape().iter().map(|&length| length as usize).collect();
        let is_matlab = dataset.attribute("MATLAB_class").is_ok();
        let mut array = Self { file: file.clone(), dataset, shape, item, offset: 0, is_transposed: false };
        match array.shape[..] {
            // MATLAB has no array of one axis, and stores the others by column.
            [1, length] | [length, 1] if is_matlab => array.shape = vec![length],
            _ => array.is_transposed = is_matlab,
        }
        array
    }

    pub fn transposed(self) -> Self {
        Self { is_transposed: true, ..self }
    }

    /// Returns the dataset under its `name` or, if it is a compound one, each of its fields as `name/field`.
    pub fn with_fields(file: &Arc<HdfSource>, name: &str, dataset: Dataset) -> Result<Vec<(String, Self)>> {
        let whole = Self::whole(file, dataset);
        let (Datatype::Compound { size, fields }, [_]) = (&whole.item, &whole.shape[..]) else {
            return Ok(vec![(name.into(), whole)]);
        };
        let field = |field: &hdf5_reader::CompoundField| {
            let offset = field.byte_offset as usize;
            if dtype_element_size(&field.datatype).map_err(unreadable)?.saturating_add(offset) > *size as usize {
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

    /// Adds a dataset to `arrays`, or each of its fields if it is a compound one.
    pub fn add_dataset(file: &Arc<HdfSource>, name: &str, dataset: Dataset, arrays: &mut NamedArrays) -> Result<()> {
        for (name, array) in Self::with_fields(file, name, dataset)? {
            array.add_to(arrays, &name);
        }
        Ok(())
    }

    /// Returns the lengths of the axes, with the rows first.
    pub fn shape(&self) -> Vec<usize> {
        if self.is_transposed { self.shape.iter().rev().copied().collect() } else { self.shape.clone() }
    }

    pub fn add_to<'a>(self, arrays: &'a mut NamedArrays, name: &str) -> Option<&'a mut Entry> {
        match self.form() {
            Ok(form) => arrays.add(name, &self.shape(), form, move || self.values()),
            Err(reason) => {
                arrays.add_unsupported(name, reason);
                None
            }
        }
    }

    pub fn column(&self) -> Result<ArrayRef> {
        self.form().map_err(|reason| invalid!("`{}` {reason}", self.dataset.name()))?;
        self.values()?.into_column(arrays::width(&self.shape()))
    }

    /// Returns how the array will be held, or why it cannot be read.
    fn form(&self) -> Result<ArrayForm, &'static str> {
        let class = self.dataset.attribute("MATLAB_class").and_then(|class| class.read_string()).unwrap_or_default();
        let is_number = ["", "double", "single", "logical"].contains(&class.as_str()) || class.contains("int");
        match self.number() {
            _ if !is_number || self.dataset.attribute("MATLAB_empty").is_ok() => {
                Err("is a MATLAB array that holds no numbers. Save labels as numbers, or in a text file")
            }
            _ if self.has_spare_chunks() => Err(
                "has a shape that is smaller than its fixed maximum beyond the first axis, which qvis does not read. \
                 Copy it into a new dataset",
            ),
            Some((element, ByteOrder::LittleEndian)) if self.in_place().is_some() && !self.is_transposed => {
                Ok(ArrayForm::InPlace(element))
            }
            Some((element, _)) => Ok(ArrayForm::Decoded(element)),
            None if self.is_text() => Ok(ArrayForm::Column),
            None => Err("has a type that is neither a number nor one text a row"),
        }
    }

    fn number(&self) -> Option<(Element, ByteOrder)> {
        // This byte of a float's datatype message holds the size of its exponent, which tells bfloat16 from f16.
        // hdf5-reader does not report it.
        const EXPONENT_BITS: usize = 13;
        let has_wide_exponent = || self.dataset.raw_datatype().is_ok_and(|raw| raw.get(EXPONENT_BITS) == Some(&8));
        match number(&self.item)? {
            (Element::F16, order) if !self.is_field() && has_wide_exponent() => Some((Element::Bf16, order)),
            other => Some(other),
        }
    }

    fn layout(&self) -> Option<DataLayout> {
        let header = self.file.hdf5.get_or_parse_header(self.dataset.address()).ok()?;
        header.messages.iter().find_map(|message| match message {
            HdfMessage::DataLayout(message) => Some(message.layout.clone()),
            _ => None,
        })
    }

    /// Returns whether the dataset's maximum shape has more chunks than its present one, beyond the first axis. A fixed
    /// chunk index numbers chunks by the maximum shape and hdf5-reader by the present one, so it would misread them.
    fn has_spare_chunks(&self) -> bool {
        let Some(DataLayout::Chunked {
            dims,
            chunk_indexing: Some(ChunkIndexing::Implicit | ChunkIndexing::FixedArray { .. }),
            ..
        }) = self.layout()
        else {
            return false;
        };
        let axes = self.dataset.shape().iter().zip(self.dataset.max_dims().unwrap_or_default()).zip(dims);
        axes.skip(1)
            .any(|((length, most), chunk)| length.div_ceil(chunk.max(1).into()) != most.div_ceil(chunk.max(1).into()))
    }

    fn is_text(&self) -> bool {
        self.shape.len() == 1
            && matches!(self.item, Datatype::String { .. } | Datatype::VarLen { kind: VarLenKind::String, .. })
    }

    fn is_field(&self) -> bool {
        matches!(self.dataset.dtype(), Datatype::Compound { .. })
    }

    fn values(&self) -> Result<ArrayValues> {
        let rows = self.shape.first().copied().unwrap_or(0);
        let width = arrays::width(&self.shape);
        if rows == 0 || width == 0 {
            return Ok(ArrayValues::Numbers(vec![]));
        }
        // Chunks that were never written take no room, so a small file can declare any size.
        let size = self.dataset.raw_byte_len().map_err(unreadable)?;
        MemoryBudget::for_vectors(self.file.memory).check(if self.in_place().is_some() { 0 } else { size })?;
        let Some((element, order)) = self.number() else { return self.text(size / rows).map(ArrayValues::Column) };

        let block =
            |bytes: Buffer| Block { bytes: bytes.slice(self.offset), element, rows, width, stride: size / rows };
        let mut blocks = match (self.in_place(), self.dataset.chunks()) {
            (Some(bytes), _) => vec![block(bytes)],
            (None, Some(chunk)) if !self.is_field() && !self.is_transposed && chunk.len() == self.shape.len() => {
                self.chunked(element, chunk[0] as usize)?
            }
            (None, _) => vec![block(self.dataset.read_raw_bytes().map_err(unreadable)?.into())],
        };
        if self.is_transposed {
            blocks = from_fortran(&blocks[0].bytes, &self.shape(), element, |block| block);
        }
        if order == ByteOrder::BigEndian {
            blocks = blocks.into_par_iter().map(Block::byte_swapped).collect();
        }
        // h5py stores a boolean as an enumeration.
        let is_boolean = match &self.item {
            Datatype::Enum { members, .. } => members.iter().map(|member| &member.name).eq(["FALSE", "TRUE"]),
            _ => false,
        };
        Ok(if is_boolean && element.size() == 1 { ArrayValues::Booleans(blocks) } else { ArrayValues::Numbers(blocks) })
    }

    /// Returns the dataset's bytes within the file, if its layout is contiguous.
    fn in_place(&self) -> Option<Buffer> {
        let HdfSource { hdf5, bytes, .. } = &*self.file;
        let DataLayout::Contiguous { address, size } = self.layout()? else { return None };
        let size = size as usize;
        let start = address.checked_add(hdf5.superblock().base_address)? as usize;
        let data = bytes
            .get(start..)?
            .get(..size)
            .filter(|_| self.dataset.raw_byte_len().is_ok_and(|needed| needed == size))?;
        Some(bytes.slice_ref(data).into())
    }

    /// Decodes a chunked dataset in parallel. Each block covers whole chunks, so that none is decoded twice.
    fn chunked(&self, element: Element, chunk_rows: usize) -> Result<Vec<Block>> {
        let rows = self.shape[0];
        let width = arrays::width(&self.shape);
        let step = BLOCK_VALUES.div_ceil(width).next_multiple_of(chunk_rows.max(1));
        let read = |first: usize| {
            let mut slice = SliceInfo::all(self.shape.len());
            slice.selections[0] =
                SliceInfoElem::Slice { start: first as u64, end: rows.min(first + step) as u64, step: 1 };
            Ok(Block::packed(by_element_size!(element, read_slice(&self.dataset, &slice))?.into(), element, width))
        };
        (0..rows).into_par_iter().step_by(step).map(read).collect()
    }

    /// Reads one string from each row, which takes `stride` bytes.
    fn text(&self, stride: usize) -> Result<ArrayRef> {
        if !self.is_text() {
            return Err(invalid!("`{}` holds neither numbers nor text", self.dataset.name()));
        }
        let string = |row: &[u8]| {
            let row = &row[self.offset..];
            let bytes = match self.item {
                Datatype::String { size: StringSize::Fixed(size), .. } => row[..size as usize].to_vec(),
                _ => self.dataset.resolve_vlen_reference_bytes(row, 1).map_err(unreadable)?,
            };
            Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
        };
        let rows = self.dataset.read_raw_bytes().map_err(unreadable)?;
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
    let values = dataset.read_slice::<RawValue<N>>(slice).map_err(unreadable)?.into_raw_vec_and_offset().0;
    Ok(values.into_iter().map(|RawValue(bytes)| bytes).collect::<Vec<_>>().into_flattened())
}

/// A value of any type as its `N` bytes, which lets hdf5-reader copy values without converting them.
#[derive(Clone)]
#[repr(transparent)]
struct RawValue<const N: usize>([u8; N]);

impl<const N: usize> H5Type for RawValue<N> {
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
