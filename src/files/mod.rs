//! Reading and writing files safely and fast. Knows nothing of what they mean.

mod categories;
mod damage;
mod footer;
pub mod ipc;
mod nested;
mod output;
mod parquet;
mod runs;
mod sidecar;
mod stamp;
mod temp;
mod waves;
mod writers;

pub use damage::{NESTING, check_nesting, damaged, guarded};
pub use footer::parquet_metadata;
pub use nested::{child_fields, with_leaves};
pub use output::{Draft, Output, links_to_hash, relative, resolved};
pub use parquet::{read_parquet, write_parquet};
pub use runs::write_runs;
pub use sidecar::{Sidecar, hash_of_file, remove_if_unchanged};
pub use stamp::{Stamp, Watched};
pub use temp::{Temp, discard_temps};
