//! qvis maps vectors to two or three dimensions by anchor t-SNE.

mod artifact;
mod device;
mod error;
mod export;
mod input;
mod mapped;
mod matrix;
mod settings;
mod stage;

pub use error::Error;
#[cfg(fuzzing)]
pub use input::fuzz::read_all;
