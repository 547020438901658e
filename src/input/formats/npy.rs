//! NumPy's npy files.

use std::{io::Read, sync::Arc};

use arrow_array::{ArrayRef, Int64Array, LargeStringArray};
use arrow_schema::{DataType, TimeUnit};
use bytes::Bytes;
use npyz::{DType, Endianness, NpyHeader, Order, TimeUnits, TypeChar, TypeStr};

use super::{
    arrays::{self, ArrayForm, ArrayValues, NamedArrays, default_array_name},
    options::ReadOptions,
    unsupported::PICKLE,
};
use crate::{
    error::{Result, invalid},
    files::damaged,
    input::{format_reader::FormatReader, limits},
    vectors::{Block, Element, build_in_spans, check_shape, from_fortran},
};

pub fn open(bytes: Bytes, options: ReadOptions) -> Result<Box<dyn FormatReader>> {
    let header = ArrayHeader::read(&mut &bytes[..], bytes.len())?;
    let mut arrays = NamedArrays::new("npy");
    header.add_to(&mut arrays, default_array_name(options), move || Ok(bytes.clone()));
    Ok(Box::new(arrays))
}

const STRUCTURED: &str = "is a structured array. Save a plain array, or the table as Parquet";
const UNKNOWN: &str =
    "holds neither real numbers nor one string a row. Convert it with astype('float32') or astype(str)";

/// An array's layout, or why it cannot be read.
pub struct ArrayHeader(Result<ArrayLayout, &'static str>);

struct ArrayLayout {
    shape: Vec<usize>,
    item: TypeStr,
    fortran: bool,
    /// The offset in the file at which the data begins.
    start: usize,
}

impl ArrayHeader {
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
        if start > limits::MAX_HEADER_BYTES.min(size) {
            return Err(damaged(format_args!("its header claims {start} bytes")));
        }
        bytes.resize(start.max(12), 0);
        file.read_exact(&mut bytes[12..]).map_err(damaged)?;
        // The header of a plain array opens two brackets, for its dictionary and its shape. Fields add more.
        if bytes[10..].iter().filter(|byte| b"([{".contains(byte)).count() > 3 {
            return Ok(Self(Err(STRUCTURED)));
        }

        // Python 2 prints a long integer with an `L` after it, and unicode text with a `u` before it.
        for at in 11..bytes.len() - 1 {
            let (before, after) = (bytes[at - 1], bytes[at + 1]);
            if (bytes[at] == b'L' && before.is_ascii_digit())
                || (bytes[at] == b'u' && after == b'\'' && b" {".contains(&before))
            {
                bytes[at] = b' ';
            }
        }
        let header = NpyHeader::from_reader(&bytes[..]).map_err(|_| damaged("its header is malformed"))?;
        let DType::Plain(item) = header.dtype() else { return Ok(Self(Err(STRUCTURED))) };
        let Some(item_size) = item.num_bytes().filter(|_| !item.uses_pickled_array()) else {
            return Ok(Self(Err(PICKLE)));
        };
        let shape: Vec<_> = header.shape().iter().map(|&length| length as usize).collect();
        limits::check_size(&[&shape[..], &[item_size]].concat(), size - start)?;
        Ok(Self(Ok(ArrayLayout { shape, item, fortran: header.order() == Order::Fortran, start })))
    }

    /// Adds the array to `arrays`. `file` is called when the array is loaded, and returns the whole npy file.
    pub fn add_to(
        self,
        arrays: &mut NamedArrays,
        name: &str,
        file: impl Fn() -> Result<Bytes> + Send + Sync + 'static,
    ) {
        let layout = match self.0 {
            Ok(layout) => layout,
            Err(reason) => return arrays.add_unsupported(name, reason),
        };
        let Some(form) = layout.form() else { return arrays.add_unsupported(name, UNKNOWN) };
        arrays.add(name, &layout.shape.clone(), form, move || {
            let data = file()?.slice(layout.start..);
            let (ArrayForm::InPlace(element) | ArrayForm::Decoded(element)) = form else {
                return layout.column(&data).map(ArrayValues::Column);
            };
            let blocks = layout.blocks(data, element)?;
            Ok(if layout.item.type_char() == TypeChar::Bool {
                ArrayValues::Booleans(blocks)
            } else {
                ArrayValues::Numbers(blocks)
            })
        });
    }
}

impl ArrayLayout {
    /// Returns how the array will be held, or `None` if qvis does not read its type.
    fn form(&self) -> Option<ArrayForm> {
        let size = self.item.size_field() as usize;
        let element = match self.item.type_char() {
            TypeChar::Bool | TypeChar::Uint => Element::integer(size, false)?,
            TypeChar::Int => Element::integer(size, true)?,
            TypeChar::Float => Element::float(size)?,
            TypeChar::ByteStr | TypeChar::UnicodeStr if size > 0 && arrays::width(&self.shape) == 1 => {
                return Some(ArrayForm::Column);
            }
            _ if self.time_type().is_some() && arrays::width(&self.shape) == 1 => return Some(ArrayForm::Column),
            _ => return None,
        };
        Some(if self.fortran || self.is_swapped() { ArrayForm::Decoded(element) } else { ArrayForm::InPlace(element) })
    }

    fn is_swapped(&self) -> bool {
        self.item.endianness() == Endianness::Big
    }

    /// Returns the rows in place, or a rearranged copy if they are big-endian or in Fortran order.
    fn blocks(&self, data: Bytes, element: Element) -> Result<Vec<Block>> {
        let rows = self.shape[0];
        let width = arrays::width(&self.shape);
        check_shape(rows, width)?;
        let packed = |bytes: Bytes| Block::packed(bytes.into(), element, width);
        let stride = width * element.size();
        Ok(match (self.fortran, self.is_swapped()) {
            (false, false) => vec![packed(data)],
            (false, true) => build_in_spans(rows, width, |first, count| {
                packed(data.slice(first * stride..(first + count) * stride)).byte_swapped()
            }),
            (true, false) => from_fortran(&data, &self.shape, element, |block| block),
            (true, true) => from_fortran(&data, &self.shape, element, Block::byte_swapped),
        })
    }

    /// Returns the Arrow type of a `datetime64` or `timedelta64`, if Arrow has its unit.
    fn time_type(&self) -> Option<DataType> {
        let unit = match (self.item.time_units()?, self.item.type_char()) {
            (TimeUnits::Day, TypeChar::DateTime) => return Some(DataType::Date32),
            (TimeUnits::Second, _) => TimeUnit::Second,
            (TimeUnits::Millisecond, _) => TimeUnit::Millisecond,
            (TimeUnits::Microsecond, _) => TimeUnit::Microsecond,
            (TimeUnits::Nanosecond, _) => TimeUnit::Nanosecond,
            _ => return None,
        };
        Some(if self.item.type_char() == TypeChar::DateTime {
            DataType::Timestamp(unit, None)
        } else {
            DataType::Duration(unit)
        })
    }

    /// Decodes an array of times or text. NumPy stores a missing time (NaT) as the least integer.
    fn column(&self, data: &[u8]) -> Result<ArrayRef> {
        let Some(time) = self.time_type() else { return Ok(self.text(data)) };
        let decode = if self.is_swapped() { i64::from_be_bytes } else { i64::from_le_bytes };
        let ticks = data.as_chunks().0.iter().map(|&bytes| Some(decode(bytes)).filter(|&ticks| ticks != i64::MIN));
        arrow_cast::cast(&Int64Array::from_iter(ticks), &time).map_err(damaged)
    }

    /// Decodes an array of byte strings or UTF-32 strings, which NumPy pads with zeros to one length.
    fn text(&self, data: &[u8]) -> ArrayRef {
        let decode = if self.is_swapped() { u32::from_be_bytes } else { u32::from_le_bytes };
        let string = |item: &[u8]| -> String {
            let text: String = match self.item.type_char() {
                TypeChar::ByteStr => String::from_utf8_lossy(item).into(),
                _ => {
                    item.as_chunks().0.iter().map(|&unit| char::from_u32(decode(unit)).unwrap_or('\u{fffd}')).collect()
                }
            };
            text.trim_end_matches('\0').into()
        };
        Arc::new(LargeStringArray::from_iter_values(data.chunks(self.item.num_bytes().unwrap_or(1)).map(string)))
    }
}
