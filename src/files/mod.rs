//! Reading and writing files safely and fast. Knows nothing of what they mean.

mod damage;
mod footer;
pub mod ipc;
mod output;
mod parquet;
mod runs;
mod stamp;
mod temp;
mod waves;

pub use damage::{NESTING, check_nesting, damaged, guarded};
pub use footer::parquet_metadata;
pub use output::{Draft, Output, Sink, relative};
pub use parquet::{read_parquet, write_parquet};
pub use runs::write_runs;
pub use stamp::{Stamp, Watched};
pub use temp::{Temp, discard_temps};
