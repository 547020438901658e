//! Reading and writing files safely and fast. Knows nothing of what they mean.

mod ipc;
mod output;
mod parquet;
mod stamp;
mod temp;

pub use ipc::read_ipc;
pub use output::{Draft, Output, Sink, relative};
pub use parquet::write_parquet;
pub use stamp::{Stamp, Watched};
pub use temp::{Temp, discard_temps};
