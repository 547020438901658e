//! qvis maps vectors to two or three dimensions by anchor t-SNE.

mod artifact;
mod error;
mod input;
mod matrix;
mod settings;

pub use error::Error;
