//! safetensors files, which are read in place.

use bytes::Bytes;
use safetensors::{Dtype, SafeTensors};

use super::arrays::NamedArrays;
use crate::{error::Result, files::damaged, input::format_reader::FormatReader, vectors::Element};

pub fn open(bytes: Bytes) -> Result<Box<dyn FormatReader>> {
    // This also checks every tensor's shape against its place in the file.
    let (header, metadata) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
    let data = bytes.slice(size_of::<u64>() + header..);
    let mut tensors: Vec<_> = metadata.tensors().into_iter().collect();
    tensors.sort_by(|a, b| natord::compare(&a.0, &b.0));
    let mut arrays = NamedArrays::new("safetensors");
    for (name, tensor) in tensors {
        let (start, end) = tensor.data_offsets;
        match element(tensor.dtype) {
            Some(element) => arrays.add_in_place(&name, &tensor.shape, element, data.slice(start..end)),
            None => arrays
                .add_unsupported(&name, "has a number type that qvis does not read. Save it as float16 or float32"),
        }
    }
    Ok(Box::new(arrays))
}

fn element(dtype: Dtype) -> Option<Element> {
    Some(match dtype {
        Dtype::BOOL | Dtype::U8 => Element::U8,
        Dtype::I8 => Element::I8,
        Dtype::U16 => Element::U16,
        Dtype::I16 => Element::I16,
        Dtype::U32 => Element::U32,
        Dtype::I32 => Element::I32,
        Dtype::U64 => Element::U64,
        Dtype::I64 => Element::I64,
        Dtype::F16 => Element::F16,
        Dtype::BF16 => Element::Bf16,
        Dtype::F32 => Element::F32,
        Dtype::F64 => Element::F64,
        _ => return None,
    })
}
