//! The five tables that the stages exchange.

mod tables;

pub use tables::*;
