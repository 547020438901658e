//! What a picture needs of memory, worked out before it is drawn.

use super::{Picture, Plot, PlotOptions, image, options::Size, page};
use crate::{
    Error, MemoryKind,
    error::Result,
    input::{Columns, size_of_column},
};

/// A point's coordinates, its code, and its place in a band.
const BYTES_PER_POINT: usize = 28;
/// A pixel of the panel, of the whole figure and of its compressed form.
const BYTES_PER_PIXEL: usize = 8;
/// What a pixel takes besides where dots cover it. These two are fitted to the peaks of images up to 8,000 pixels wide.
const BYTES_PER_INKED_PIXEL: usize = 7;
const PIXELS_PER_DOT: usize = 64;
/// A page's row, as numbers, as base64 and within the whole text.
const BYTES_PER_PAGE_ROW: usize = 100;
/// How many times a column's text is in memory while the page is put together.
const TEXT_COPIES: usize = 5;

pub struct PictureNeed {
    bytes: usize,
    remedy: &'static str,
}

impl PictureNeed {
    pub fn of_plot(picture: Picture, plot: &Plot, options: &PlotOptions) -> Self {
        let (sheet, rows) = (&plot.sheets[0], plot.sheets.iter().map(|sheet| sheet.rows()).sum());
        let columns = sheet.color.iter().chain(&sheet.columns).map(|column| size_of_column(&column.values)).sum();
        let panels = if plot.animated { 1 } else { plot.sheets.len() };
        Self::new(picture, rows, panels, columns, options)
    }

    pub fn of_map(picture: Picture, rows: usize, columns: &Columns) -> Self {
        Self::new(picture, rows, 1, columns.bytes(), &PlotOptions::default())
    }

    fn new(picture: Picture, rows: usize, panels: usize, column_bytes: usize, options: &PlotOptions) -> Self {
        match picture {
            Picture::Image => {
                let pixels = match options.size.unwrap_or(Size::LongerSide(image::usual_side(panels))) {
                    Size::LongerSide(side) => side as usize * side as usize,
                    Size::Exactly(width, height) => width as usize * height as usize,
                };
                let inked = pixels.min(PIXELS_PER_DOT * rows);
                let bytes = BYTES_PER_POINT * rows + BYTES_PER_PIXEL * panels * pixels + BYTES_PER_INKED_PIXEL * inked;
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
