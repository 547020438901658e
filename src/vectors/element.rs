//! The number types in which files store vectors.

use arrow_schema::DataType;
use half::{f16, slice::HalfFloatSliceExt};

/// A little-endian number type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    const ALL: [Self; 12] = {
        use Element::*;
        [U8, I8, U16, I16, U32, I32, U64, I64, F16, Bf16, F32, F64]
    };

    /// Returns the element that matches an Arrow type, if there is one.
    pub fn of(data_type: &DataType) -> Option<Self> {
        Self::ALL.into_iter().find(|element| element.data_type().as_ref() == Some(data_type))
    }

    /// Returns the integer type that takes `size` bytes.
    pub fn integer(size: usize, signed: bool) -> Option<Self> {
        use Element::*;
        let family = if signed { [I8, I16, I32, I64] } else { [U8, U16, U32, U64] };
        family.into_iter().find(|element| element.size() == size)
    }

    /// Returns the IEEE floating-point type that takes `size` bytes.
    pub fn float(size: usize) -> Option<Self> {
        [Self::F16, Self::F32, Self::F64].into_iter().find(|element| element.size() == size)
    }

    /// Returns the matching Arrow type, or `None` for bfloat16, which Arrow lacks.
    pub fn data_type(self) -> Option<DataType> {
        Some(match self {
            Self::U8 => DataType::UInt8,
            Self::I8 => DataType::Int8,
            Self::U16 => DataType::UInt16,
            Self::I16 => DataType::Int16,
            Self::U32 => DataType::UInt32,
            Self::I32 => DataType::Int32,
            Self::U64 => DataType::UInt64,
            Self::I64 => DataType::Int64,
            Self::F16 => DataType::Float16,
            Self::Bf16 => return None,
            Self::F32 => DataType::Float32,
            Self::F64 => DataType::Float64,
        })
    }

    pub fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub fn is_integer(self) -> bool {
        !matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// Converts the values in `bytes`, which need not be aligned, to f64.
    #[inline]
    pub fn widen(self, bytes: &[u8], out: &mut [f64]) {
        match self {
            Self::U8 => convert(bytes, out, |b| u8::from_le_bytes(b).into()),
            Self::I8 => convert(bytes, out, |b| i8::from_le_bytes(b).into()),
            Self::U16 => convert(bytes, out, |b| u16::from_le_bytes(b).into()),
            Self::I16 => convert(bytes, out, |b| i16::from_le_bytes(b).into()),
            Self::U32 => convert(bytes, out, |b| u32::from_le_bytes(b).into()),
            Self::I32 => convert(bytes, out, |b| i32::from_le_bytes(b).into()),
            Self::U64 => convert(bytes, out, |b| u64::from_le_bytes(b) as f64),
            Self::I64 => convert(bytes, out, |b| i64::from_le_bytes(b) as f64),
            Self::F16 => widen_halves(bytes, out),
            // A bfloat16 is the upper half of an f32.
            Self::Bf16 => convert(bytes, out, |[low, high]| f32::from_le_bytes([0, 0, low, high]).into()),
            Self::F32 => convert(bytes, out, |b| f32::from_le_bytes(b).into()),
            Self::F64 => convert(bytes, out, f64::from_le_bytes),
        }
    }
}

#[inline]
fn convert<const N: usize>(bytes: &[u8], out: &mut [f64], value: impl Fn([u8; N]) -> f64) {
    for (out, &bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
        *out = value(bytes);
    }
}

/// Converts f16 values through an aligned buffer, since only slices of `f16` use the CPU's conversion instruction.
fn widen_halves(bytes: &[u8], out: &mut [f64]) {
    const BATCH: usize = 128;
    let mut halves = [f16::ZERO; BATCH];
    let mut singles = [0.0; BATCH];
    for (bytes, out) in bytes.chunks(2 * BATCH).zip(out.chunks_mut(BATCH)) {
        let (halves, singles) = (&mut halves[..out.len()], &mut singles[..out.len()]);
        bytemuck::cast_slice_mut(halves).copy_from_slice(bytes);
        halves.convert_to_f32_slice(singles);
        out.iter_mut().zip(singles).for_each(|(out, &mut single)| *out = single.into());
    }
}

/// Rounds `values` into `out`, and returns whether all of them stayed exactly the same.
pub fn narrow(values: &[f64], out: &mut [f32]) -> bool {
    out.iter_mut().zip(values).fold(true, |exact, (out, &value)| {
        *out = value as f32;
        exact & (f64::from(*out) == value)
    })
}
