//! The input's vectors in memory, in whatever number type and blocks they came.

mod block;
mod element;
mod faults;
mod gaps;
mod rows;
mod shape;

pub(crate) use self::block::by_element_size;
pub use self::{
    block::{BLOCK_VALUES, Block, build_in_spans, consolidate, from_fortran},
    element::Element,
    faults::Faults,
    gaps::is_gap,
    rows::Vectors,
    shape::{MOST_DIMENSIONS, Shape, check_shape},
};
