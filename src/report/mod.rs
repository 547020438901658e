//! Pictures of maps: a PNG image, or an HTML page to explore.
//!
//! A [`Plot`] holds the maps' columns. `view` turns those into places on a plane and `color` into
//! shades, and `image` and `page` each present the same places and shades in their own way.

mod color;
mod image;
mod memory;
mod names;
mod options;
mod page;
mod plot;
mod read;
mod ticks;
mod view;

use std::{io::Write, path::Path};

pub use self::{options::PlotOptions, plot::Plot};
use crate::{
    error::Result,
    input::Columns,
    random::{Purpose, Random},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Picture {
    Image,
    Page,
}

impl Picture {
    /// The kind of picture that a file's extension stands for.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "png" => Some(Self::Image),
            "html" | "htm" => Some(Self::Page),
            _ => None,
        }
    }

    /// Refuses a picture that needs more than `memory` bytes. `note` takes what the user should know of it, a line at a time.
    pub fn write(
        self,
        plot: &Plot,
        options: &PlotOptions,
        memory: usize,
        out: impl Write,
        note: &dyn Fn(&str),
    ) -> Result<()> {
        memory::PictureNeed::of_plot(self, plot, options).check(memory)?;
        match self {
            Self::Image => image::write(plot, options, out, note),
            Self::Page => page::write(plot, options, out, note),
        }
    }

    /// Fails if a picture of one map, with the default options, would not fit `memory`.
    pub fn check_memory(self, rows: usize, columns: &Columns, memory: usize) -> Result<()> {
        memory::PictureNeed::of_map(self, rows, columns).check(memory)
    }
}

/// The rows that one core takes at a time.
const RUN: usize = 1 << 17;
/// Enough rows to estimate a quantile.
const ESTIMATE: usize = 1 << 16;

/// Up to `count` of `rows` rows, ascending, and the same every time.
fn sample(count: usize, rows: usize) -> Vec<u32> {
    Random::new(0, Purpose::Sample).sample(count, rows)
}

/// A [`sample`] of the given rows.
fn pick(count: usize, rows: &[u32]) -> Vec<u32> {
    sample(count, rows.len()).into_iter().map(|at| rows[at as usize]).collect()
}

/// A count with its thousands marked off.
fn grouped(count: usize) -> String {
    num_format::ToFormattedString::to_formatted_string(&count, &num_format::Locale::en)
}
