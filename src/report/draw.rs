//! The entry points that check a picture's memory and draw it.

use std::io::Write;

use super::{Picture, Plot, PlotOptions, image, memory::PictureNeed, page};
use crate::{error::Result, input::Columns};

impl Picture {
    /// Draws the plot, unless that needs more than `memory` bytes. `note` receives lines that the user should see.
    pub fn write(
        self,
        plot: &Plot,
        options: &PlotOptions,
        memory: usize,
        out: impl Write,
        note: &dyn Fn(&str),
    ) -> Result<()> {
        PictureNeed::of_plot(self, plot, options).check(memory)?;
        match self {
            Self::Image => image::write(plot, options, out, note),
            Self::Page => page::write(plot, options, out, note),
        }
    }

    /// Fails if a picture of one map, with the default options, would not fit `memory`.
    pub fn check_memory(self, rows: usize, columns: &Columns, memory: usize) -> Result<()> {
        PictureNeed::of_map(self, rows, columns).check(memory)
    }
}
