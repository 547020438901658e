//! qvis maps vectors to two or three dimensions by anchor t-SNE, on an NVIDIA GPU or on the CPU.
//!
//! An [`Engine`] fits a [`Model`] to some [`Data`], under [`Settings`] that have the names of a pipeline file's keys.
//! The `qvis` program runs on the same engine, and gives the same bytes.
//!
//! ```
//! use qvis::{Data, Engine, EngineOptions, Settings};
//!
//! // There are two groups of 100 rows each, far apart in 8 dimensions.
//! let value = |at: usize| (at as f32).sin() * (at as f32).sqrt().cos() + if at < 800 { 0.0 } else { 10.0 };
//! let vectors: Vec<f32> = (0..1600).map(value).collect();
//! let labels: Vec<u32> = (0..200).map(|row| 1 + row / 100).collect();
//! let data = Data::new(&vectors, 8)?.with_labels(&labels)?;
//!
//! let mut settings = Settings::default();
//! settings.weights.perplexity = Some(15.0);
//! let engine = Engine::new(EngineOptions::default())?;
//! let model = engine.fit(&data, &settings)?;
//! assert_eq!(model.map().len(), 200 * 2);
//!
//! // A vote among each point's ten nearest on the map gives its own label.
//! assert_eq!(model.evaluate(&settings.evaluate)?["acc10"], 1.0);
//!
//! // A new row lands among its like: nearer to the last point than to the first.
//! let placed = model.transform(&Data::new(&[10.0_f32; 8], 8)?, &settings.place)?;
//! let distance = |row: usize| (model.map()[2 * row] - placed[0]).hypot(model.map()[2 * row + 1] - placed[1]);
//! assert!(distance(199) < distance(0));
//!
//! // The saved model is a folder of artifacts, which pandas and the `qvis` program open too.
//! let folder = tempfile::tempdir()?;
//! model.save(&folder)?;
//! assert_eq!(engine.load(&folder, &data)?.map(), model.map());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Progress, cancelling and errors
//!
//! An [`Observer`] follows the stages, and can stop them. The timeline goes to `tracing` as spans. An [`Error`] has
//! fields, so that a caller can answer in its own terms.
//!
//! ```
//! use std::sync::{Arc, atomic::{AtomicBool, Ordering}};
//!
//! use qvis::{Data, Engine, EngineOptions, Error, Observer, Settings};
//!
//! #[derive(Default)]
//! struct StopAtLayout(AtomicBool);
//!
//! impl Observer for StopAtLayout {
//!     fn begin(&self, stage: &str) {
//!         self.0.store(stage == "layout", Ordering::Relaxed);
//!     }
//!
//!     fn is_cancelled(&self) -> bool {
//!         self.0.load(Ordering::Relaxed)
//!     }
//! }
//!
//! let mut options = EngineOptions::default();
//! options.observer = Some(Arc::new(StopAtLayout::default()));
//! let engine = Engine::new(options)?;
//! let data = Data::from_vec((0..600_u32).map(|at| at * at % 97).collect(), 6)?;
//!
//! let mut settings = Settings::default();
//! assert!(matches!(engine.fit(&data, &settings), Err(Error::Cancelled)));
//! settings.graph.k = Some(100);
//! assert!(matches!(engine.fit(&data, &settings), Err(Error::Setting { key, .. }) if key == "graph.k"));
//! # Ok::<(), Error>(())
//! ```
//!
//! # Features
//!
//! All three are on by default, and each needs the one before it.
//!
//! | Feature | Adds |
//! |---|---|
//! | `formats` | The readers, and `Data::read` |
//! | `pictures` | Images and pages, and `Model::draw` |
//! | `cli` | The `qvis` program, with pipeline files |

#![warn(missing_docs)]
// The store and the safe writing of files have parts that only the program uses.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod artifact;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod commands;
mod device;
mod engine;
mod error;
#[cfg(feature = "cli")]
mod export;
mod files;
#[cfg(feature = "formats")]
mod input;
mod mapped;
mod matrix;
mod metric;
mod model;
mod quantile;
mod random;
mod recipe;
#[cfg(feature = "pictures")]
mod region;
#[cfg(feature = "pictures")]
mod report;
mod schema;
pub mod settings;
mod stage;
mod store;
mod timing;
mod vectors;

#[cfg(feature = "fuzz")]
pub use self::input::fuzz::read_all;
pub use self::{
    engine::{DeviceChoice, Engine, EngineOptions, Observer},
    error::{Error, MemoryKind, Result},
    metric::Metric,
    model::{AffinityMatrix, Data, KnnGraph, Model, Number, Options, embed},
    stage::Settings,
};
