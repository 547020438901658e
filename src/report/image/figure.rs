//! The arrangement of panels, titles, axes and legend.

use super::{
    canvas::{Canvas, TextStyle},
    legend::Legend,
    style::FigureStyle,
    transform::PixelTransform,
};
use crate::{
    error::{Result, invalid},
    report::ticks,
};

const MAX_PIXELS: u64 = 150_000_000;

// These sizes are in the units of `FigureStyle::unit`.
const MARGIN: f32 = 20.0;
const TITLE_SIZE: f32 = 26.0;
const CAPTION_SIZE: f32 = 19.0;
const TICK_SIZE: f32 = 13.0;

pub struct Figure<'a> {
    style: &'a FigureStyle<'a>,
    legend: Option<Legend<'a>>,
    columns: u32,
    /// This is the top left corner of the first panel.
    origin: [u32; 2],
    /// This is the distance from one panel to the next, across and down.
    pitch: [u32; 2],
    pub size: [u32; 2],
}

impl<'a> Figure<'a> {
    pub fn new(style: &'a FigureStyle, panels: u32, panel_size: [u32; 2], has_captions: bool) -> Result<Self> {
        let [width, height] = panel_size;
        let options = style.options;
        let pixels = |units: f32, wanted: bool| if wanted { (units * style.unit).round() as u32 } else { 0 };
        let columns = if panels <= 3 { panels } else { f64::from(panels).sqrt().ceil() as u32 };
        let margin = pixels(MARGIN, true);
        let title = pixels(2.0 * TITLE_SIZE, options.title.is_some());
        // Each panel has room for tick labels to its left and below it, and for a caption above it.
        let left = pixels(4.0 * TICK_SIZE, options.axes);
        let below = pixels(2.0 * TICK_SIZE, options.axes);
        let above = pixels(2.0 * CAPTION_SIZE, has_captions);
        let pitch = [left + width + margin, above + height + below + margin];
        let grid = [columns * pitch[0], panels.div_ceil(columns) * pitch[1]];

        let legend = (!options.no_legend).then(|| Legend::new(style, (grid[1] - margin) as f32));
        let legend_size =
            legend.as_ref().map_or([0; 2], |legend| legend.size().map(|side| side.ceil() as u32 + margin));
        let size = [margin + grid[0] + legend_size[0], margin + title + grid[1].max(legend_size[1])];
        if u64::from(size[0]) * u64::from(size[1]) > MAX_PIXELS {
            let limit = MAX_PIXELS / 1_000_000;
            return Err(invalid!(
                "the image would be {} × {}, over {limit} megapixels: lower --size",
                size[0],
                size[1]
            ));
        }
        Ok(Self { style, legend, columns, origin: [margin + left, margin + title + above], pitch, size })
    }

    /// Returns a canvas with the title and the legend, on which the panels are then placed.
    pub fn background(&self) -> Canvas {
        let FigureStyle { font, colors, unit, options, .. } = self.style;
        let mut canvas = Canvas::new(self.size, colors.background);
        let [width, height] = self.size.map(|side| side as f32);
        let margin = MARGIN * unit;
        if let Some(title) = &options.title {
            let title = font.fit(title, TITLE_SIZE * unit, width - 2.0 * margin);
            let text_style = TextStyle::new(TITLE_SIZE * unit, colors.text);
            canvas.text(font, &title, [margin, margin + 0.7 * TITLE_SIZE * unit], text_style);
        }
        if let Some(legend) = &self.legend {
            let [legend_width, legend_height] = legend.size();
            let top = (self.origin[1] as f32 + height - margin - legend_height) / 2.0;
            legend.draw(&mut canvas, [(width - margin - legend_width).round(), top.min(height - legend_height)]);
        }
        canvas
    }

    /// Pastes a panel into its cell of the grid, and draws its caption, frame and axes.
    pub fn place(
        &self,
        canvas: &mut Canvas,
        number: u32,
        panel: Canvas,
        transform: &PixelTransform,
        caption: Option<&str>,
    ) {
        let FigureStyle { font, colors, unit, options, .. } = self.style;
        let cell = [number % self.columns, number / self.columns];
        let corner = [0, 1].map(|axis| self.origin[axis] + cell[axis] * self.pitch[axis]);
        let [left, top] = corner.map(|at| at as f32);
        let [width, height] = panel.size.map(|side| side as f32);
        canvas.paste(&panel, corner);
        if let Some(caption) = caption {
            let text_style = TextStyle::new(CAPTION_SIZE * unit, colors.text).aligned(0.5);
            let caption = font.fit(caption, text_style.size, width);
            canvas.text(font, &caption, [left + width / 2.0, top - text_style.size], text_style);
        }
        let bottom = top + height;
        if options.axes || options.zoom.is_some() {
            canvas.stroke_rect([left, top], [left + width, bottom], *unit, colors.muted);
        }
        if options.axes {
            let bounds = transform.bounds();
            let text_style = TextStyle::new(TICK_SIZE * unit, colors.muted);
            let [x_ticks, y_ticks] =
                [0, 1].map(|axis| ticks::between(bounds.low[axis].into(), bounds.high[axis].into()));
            for tick in x_ticks {
                let x = left + tick.at * width;
                canvas.line([x, bottom], [x, bottom + 5.0 * unit], *unit, colors.muted);
                canvas.text(font, &tick.text, [x, bottom + 16.0 * unit], text_style.aligned(0.5));
            }
            for tick in y_ticks {
                let y = bottom - tick.at * height;
                canvas.line([left - 5.0 * unit, y], [left, y], *unit, colors.muted);
                canvas.text(font, &tick.text, [left - 9.0 * unit, y], text_style.aligned(1.0));
            }
        }
    }
}
