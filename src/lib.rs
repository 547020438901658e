//! qvis maps vectors to two or three dimensions by anchor t-SNE.

mod artifact;
#[doc(hidden)]
pub mod cli;
mod device;
mod error;
mod export;
mod files;
mod input;
mod mapped;
mod matrix;
mod pipeline;
mod recipe;
mod report;
mod settings;
mod stage;
mod store;

pub use error::Error;
#[cfg(feature = "fuzz")]
pub use input::fuzz::read_all;
