//! One reader per file format, all yielding the same rows.
//!
//! A reader in `formats` lists a file's entries, and `shards` unites those of several files. `choose` picks the
//! vectors among them and `join` matches other tables to their rows, in the same way for every format.
//! [`Input`] is a file that is read for its vectors, and [`TableFile`] one that is read for its columns.

mod budget;
mod by_name;
mod choose;
mod classes;
mod columns;
mod concatenate;
mod description;
mod dominance;
mod features;
mod formats;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod ids;
mod join;
mod labels_file;
mod limits;
mod manifests;
mod names;
mod neighbors;
mod opened;
mod paths;
mod selection;
mod shards;
mod source;
mod table;
#[cfg(test)]
mod tests;

pub use self::{
    budget::size_of_column,
    by_name::read_like,
    classes::{Classes, MISSING},
    columns::{Column, Columns, free_name, in_utc},
    description::InputDescription,
    join::Join,
    manifests::MANIFEST,
    neighbors::read_neighbors,
    opened::{Input, open, side_files},
    paths::{files, list},
    selection::Selection,
    table::{LABELS_KEY, MapPoints, TableFile},
};
