//! NumPy's npy files.

use std::{io::Read, sync::Arc};

use arrow_array::{ArrayRef, LargeStringArray};
use bytes::Bytes;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use rayon::prelude::*;

use super::{
    arrays::{self, Arrays, Values, sole_name},
    damaged,
};
use crate::{
    error::{Result, invalid},
    input::{block::Block, element::Element, limits, source::Source},
};

/// Values in a block that has to be rearranged.
const BLOCK: usize = 1 << 20;

pub fn open(bytes: Bytes, labels: Option<usize>) -> Result<Box<dyn Source>> {
    let header = Header::read(&mut &bytes[..], bytes.len())?;
    let mut arrays = Arrays::new("npy");
    header.add_to(&mut arrays, sole_name(labels), move || Ok(bytes.clone()));
    Ok(Box::new(arrays))
}

pub struct Header {
    shape: Vec<usize>,
    item: TypeStr,
    fortran: bool,
    /// Where the data begins.
    start: usize,
}

impl Header {
    /// Reads the header of an npy file of `size` bytes.
    pub fn read(file: &mut dyn Read, size: usize) -> Result<Self> {
        // npyz allocates what the header declares and parses it recursively, so both are bounded first.
        let mut bytes = vec![0; 12];
        file.read_exact(&mut bytes).map_err(damaged)?;
        let start = match bytes[..] {
            [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ..] => 10 + usize::from(u16::from_le_bytes([a, b])),
            [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d] => 12 + u32::from_le_bytes([a, b, c, d]) as usize,
            _ => return Err(invalid!("it does not begin as an npy file does. Write it with numpy.save, not tofile")),
        };
        if start > limits::HEADER.min(size) {
            return Err(damaged(format_args!("its header claims {start} bytes")));
        }
        bytes.resize(start.max(12), 0);
        file.read_exact(&mut bytes[12..]).map_err(damaged)?;
        let structured = || invalid!("it is a structured array. Save a plain array, or the table as Parquet");
        if bytes[10..].iter().filter(|byte| b"([{".contains(byte)).count() > 4 {
            return Err(structured());
        }

        let header = NpyHeader::from_reader(&bytes[..]).map_err(damaged)?;
        let DType::Plain(item) = header.dtype() else { return Err(structured()) };
        let Some(item_size) = item.num_bytes().filter(|_| !item.uses_pickled_array()) else {
            return Err(invalid!(
                "it holds pickled Python objects, which cannot be read safely. \
                 Save numpy.stack(array).astype('float32') for vectors, or array.astype(str) for labels"
            ));
        };
        let shape: Vec<_> = header.shape().iter().map(|&length| length as usize).collect();
        limits::check_size(&[&shape[..], &[item_size]].concat(), size - start)?;
        Ok(Self { shape, item, fortran: header.order() == Order::Fortran, start })
    }

    /// `file` gives the whole npy file.
    pub fn add_to(self, arrays: &mut Arrays, name: &str, file: impl Fn() -> Result<Bytes> + Send + Sync + 'static) {
        let (shape, element) = (self.shape.clone(), self.element());
        arrays.add(name, &shape, element, move || {
            let data = file()?.slice(self.start..);
            Ok(match element {
                None => Values::Column(self.text(&data)?),
                Some(element) if self.item.type_char() == TypeChar::Bool => Values::Flags(self.blocks(data, element)?),
                Some(element) => Values::Numbers(self.blocks(data, element)?),
            })
        });
    }

    fn element(&self) -> Option<Element> {
        Some(match (self.item.type_char(), self.item.size_field()) {
            (TypeChar::Bool | TypeChar::Uint, 1) => Element::U8,
            (TypeChar::Uint, 2) => Element::U16,
            (TypeChar::Uint, 4) => Element::U32,
            (TypeChar::Uint, 8) => Element::U64,
            (TypeChar::Int, 1) => Element::I8,
            (TypeChar::Int, 2) => Element::I16,
            (TypeChar::Int, 4) => Element::I32,
            (TypeChar::Int, 8) => Element::I64,
            (TypeChar::Float, 2) => Element::F16,
            (TypeChar::Float, 4) => Element::F32,
            (TypeChar::Float, 8) => Element::F64,
            _ => return None,
        })
    }

    /// The rows in place, or rearranged if they are big-endian or in Fortran order: a row of the
    /// latter would cost a cache miss for each value, every time it is read.
    fn blocks(&self, data: Bytes, element: Element) -> Result<Vec<Block>> {
        let (rows, width, size) = (self.shape[0], arrays::width(&self.shape), element.size());
        limits::check_shape(rows, width)?;
        let swapped = self.item.endianness() == Endianness::Big;
        if !swapped && !self.fortran {
            return Ok(vec![Block::packed(data.into(), element, width)]);
        }
        let step = BLOCK.div_ceil(width);
        let order = self.column_order();
        let blocks = (0..rows).into_par_iter().step_by(step).map(|first| {
            let count = step.min(rows - first);
            let block = if self.fortran {
                let columns = order.iter().map(|column| &data[(column * rows + first) * size..][..count * size]);
                Block::interleaved(&columns.collect::<Vec<_>>(), element)
            } else {
                Block::packed(data.slice(first * width * size..(first + count) * width * size).into(), element, width)
            };
            if swapped { block.byte_swapped() } else { block }
        });
        Ok(blocks.collect())
    }

    /// Where Fortran order keeps each value of a row that is flattened in C order.
    fn column_order(&self) -> Vec<usize> {
        let (mut order, mut stride) = (vec![0], 1);
        for &length in &self.shape[1..] {
            order = order.iter().flat_map(|base| (0..length).map(move |index| base + index * stride)).collect();
            stride *= length;
        }
        order
    }

    /// Strings are padded with zeros to one length.
    fn text(&self, data: &[u8]) -> Result<ArrayRef> {
        let size = self.item.num_bytes().filter(|&size| size > 0 && arrays::width(&self.shape) == 1);
        let decode = if self.item.endianness() == Endianness::Big { u32::from_be_bytes } else { u32::from_le_bytes };
        let string = |item: &[u8]| -> String {
            let text: String = match self.item.type_char() {
                TypeChar::ByteStr => String::from_utf8_lossy(item).into(),
                _ => {
                    item.as_chunks().0.iter().map(|&unit| char::from_u32(decode(unit)).unwrap_or('\u{fffd}')).collect()
                }
            };
            text.trim_end_matches('\0').into()
        };
        match (self.item.type_char(), size) {
            (TypeChar::ByteStr | TypeChar::UnicodeStr, Some(size)) => {
                Ok(Arc::new(LargeStringArray::from_iter_values(data.chunks(size).map(string))))
            }
            _ => Err(invalid!(
                "an array of type {} and shape {:?} cannot be a column. Save it as one number or string a row, \
                 or leave it out with input.carry",
                self.item,
                self.shape
            )),
        }
    }
}
