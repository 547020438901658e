//! Safe and fast reading and writing of files. Nothing in this module knows what the files mean.

mod categories;
mod damage;
mod footer;
mod hash;
pub mod ipc;
mod nested;
mod output;
mod parallel;
mod parquet;
mod paths;
mod sidecar;
mod stamp;
mod temp;
mod watched;
mod writers;

pub use self::{
    damage::{NESTING, catch_decoder_panic, check_nesting, damaged},
    footer::parquet_metadata,
    hash::{hash_of_file, links_to_hash},
    nested::{child_fields, map_leaf_types},
    output::{Draft, Output},
    parallel::write_row_chunks,
    parquet::{read_parquet, write_parquet},
    paths::{relative, resolved},
    sidecar::{Sidecar, remove_if_unchanged},
    stamp::FileStamp,
    temp::{TempFile, remove_temp_files},
    watched::WatchedFiles,
};
