//! One reader per file format, all yielding the same rows.

mod vectors;

pub use vectors::Vectors;
