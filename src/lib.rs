//! qvis maps vectors to two or three dimensions by anchor t-SNE, on an NVIDIA GPU or on the CPU.
//!
//! [`embed`] is the whole library. Files, caching and the other settings belong to the `qvis` program.
//!
//! ```
//! // Two groups of 100 rows each, far apart in 8 dimensions.
//! let value = |at: usize| (at as f32).sin() * (at as f32).sqrt().cos() + if at < 800 { 0.0 } else { 10.0 };
//! let vectors: Vec<f32> = (0..1600).map(value).collect();
//!
//! let mut options = qvis::Options::default();
//! options.perplexity = Some(15.0);
//! let map = qvis::embed(vectors, 8, &options)?;
//!
//! // Each point's nearest on the map is of its own group.
//! let distance = |a: usize, b: usize| (map[2 * a] - map[2 * b]).hypot(map[2 * a + 1] - map[2 * b + 1]);
//! for row in 0..200 {
//!     let others = (0..200).filter(|&other| other != row);
//!     let nearest = others.min_by(|&a, &b| distance(row, a).total_cmp(&distance(row, b))).unwrap();
//!     assert_eq!(nearest / 100, row / 100);
//! }
//! # Ok::<(), qvis::Error>(())
//! ```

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
mod quantile;
mod random;
mod recipe;
mod region;
mod report;
mod settings;
mod stage;
mod store;

pub use error::Error;
#[cfg(feature = "fuzz")]
pub use input::fuzz::read_all;
pub use pipeline::{DeviceChoice, Options, embed};
pub use settings::Metric;
