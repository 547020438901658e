//! The input's vectors in memory, in whatever number type and blocks they came.

mod block;
mod element;
mod faults;
mod gaps;
mod rows;
mod shape;

pub(crate) use self::block::by_size;
pub use self::{
    block::{BLOCK, Block, consolidate, from_fortran, in_spans},
    element::Element,
    faults::Faults,
    gaps::is_gap,
    rows::Vectors,
    shape::{MOST_DIMENSIONS, Shape, check_shape},
};
