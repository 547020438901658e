//! A map joined to the input's columns, in the formats that other tools read.

mod anchors;
pub mod atsne;
mod formats;
mod join;
mod map_rows;
mod neighbors;
mod snapshots;
mod subset;
mod table;
#[cfg(test)]
mod tests;
mod text;

pub use self::{
    anchors::anchors,
    formats::{Format, save, write},
    join::join,
    map_rows::MapRows,
    neighbors::is_neighbors,
    snapshots::snapshots,
    subset::{take_columns, take_rows, within},
};
