//! Reads vectors, labels and other columns from files, with the same result in every format.
//!
//! A reader in `formats` lists a file's entries, which are its columns or arrays, and `shards` unites those of several
//! files. `choose` picks the vectors among the entries, and `join` matches the rows of other tables to them. The
//! columns that are copied from the input to the result are called carried, after the setting `input.carry`.
//!
//! [`Input`] is a file that is read for its vectors, and [`TableFile`] is one that is read for its columns.

mod budget;
mod choose;
mod classes;
mod columns;
mod concatenate;
mod description;
mod dominance;
mod entry;
mod features;
mod format_reader;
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
mod new_rows;
mod opened;
mod paths;
mod selection;
mod shards;
mod table_file;
#[cfg(test)]
mod tests;
mod vector_choice;

pub use self::{
    budget::size_of_column,
    classes::{Classes, MISSING},
    columns::{Column, Columns, free_name, in_utc},
    description::InputDescription,
    join::Join,
    manifests::MANIFEST,
    neighbors::read_neighbors,
    new_rows::read_like,
    opened::{Input, open, side_files},
    paths::{files, list},
    selection::Selection,
    table_file::{LABELS_KEY, MapPoints, TableFile},
};
