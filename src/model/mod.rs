//! The library's surface: data in memory, and the model that an engine fits to it.

mod data;
mod embed;
#[cfg(feature = "formats")]
mod file;
mod fitted;
#[cfg(feature = "pictures")]
mod picture;
mod saved;

pub use self::{
    data::{Data, Number},
    embed::{Options, embed},
    fitted::{AffinityMatrix, KnnGraph, Model},
};
