//! Pictures of maps: a PNG image, or an HTML page to explore.
//!
//! A [`Plot`] holds the maps' columns. The module `view` projects their points onto a plane, and `color` gives each
//! point a colour. The modules `image` and `page` then present the same positions and colours in their own ways.

mod class_names;
mod color;
mod draw;
mod format;
mod image;
mod memory;
mod options;
mod page;
mod picture;
mod plot;
mod read;
mod rows;
mod ticks;
mod view;

pub use self::{options::PlotOptions, picture::Picture, plot::Plot};
