//! The estimate of the memory that a picture needs, which is made before it is drawn.

use super::{Picture, Plot, PlotOptions, image, options::PanelSize, page};
use crate::{
    Error, MemoryKind,
    error::Result,
    input::{Columns, size_of_column},
};

/// Each point takes this much for its coordinates, its colour code and its entry in a band of the raster.
const BYTES_PER_POINT: usize = 28;
/// Each pixel takes this much in the panel, in the whole figure and in its compressed form.
const BYTES_PER_PIXEL: usize = 8;
/// A pixel that dots cover takes this much more. This constant and the next are fitted to the peak memory of images up
/// to 8,000 pixels wide.
const BYTES_PER_COVERED_PIXEL: usize = 7;
const PIXELS_PER_DOT: usize = 64;
/// Each row of a page takes this much as numbers, as base64 and as part of the whole text.
const BYTES_PER_PAGE_ROW: usize = 100;
/// A column's text is in memory this many times over while the page is put together.
const TEXT_COPIES: usize = 5;

pub struct PictureNeed {
    bytes: usize,
    remedy: &'static str,
}

impl PictureNeed {
    pub fn of_plot(picture: Picture, plot: &Plot, options: &PlotOptions) -> Self {
        let map = &plot.maps[0];
        let rows = plot.maps.iter().map(|map| map.rows()).sum();
        let columns = map.color.iter().chain(&map.columns).map(|column| size_of_column(&column.values)).sum();
        let panels = if plot.animated { 1 } else { plot.maps.len() };
        Self::new(picture, rows, panels, columns, options)
    }

    pub fn of_map(picture: Picture, rows: usize, columns: &Columns) -> Self {
        Self::new(picture, rows, 1, columns.bytes(), &PlotOptions::default())
    }

    fn new(picture: Picture, rows: usize, panels: usize, column_bytes: usize, options: &PlotOptions) -> Self {
        match picture {
            Picture::Image => {
                let pixels = match options.size.unwrap_or(PanelSize::LongerSide(image::default_side(panels))) {
                    PanelSize::LongerSide(side) => side as usize * side as usize,
                    PanelSize::Exactly { width, height } => width as usize * height as usize,
                };
                let covered = pixels.min(PIXELS_PER_DOT * rows);
                let bytes =
                    BYTES_PER_POINT * rows + BYTES_PER_PIXEL * panels * pixels + BYTES_PER_COVERED_PIXEL * covered;
                Self {
                    bytes,
                    remedy: "draw it smaller with `qvis plot --size` (output.pictures = false turns a run's off)",
                }
            }
            Picture::Page => {
                let held = rows.min(options.sample.unwrap_or(page::DEFAULT_ROWS) as usize);
                let text = (TEXT_COPIES as f64 * column_bytes as f64 * held as f64 / rows.max(1) as f64) as usize;
                Self {
                    bytes: BYTES_PER_PAGE_ROW * held + text,
                    remedy: "give it fewer rows with `qvis plot --sample` (output.pictures = false turns a run's off)",
                }
            }
        }
    }

    pub fn check(&self, memory: usize) -> Result<()> {
        if self.bytes <= memory {
            return Ok(());
        }
        Err(Error::Memory {
            task: "the picture".into(),
            kind: MemoryKind::Host,
            need: self.bytes,
            free: memory,
            remedy: self.remedy,
        })
    }
}
