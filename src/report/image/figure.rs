//! The arrangement of panels, titles, axes and legend.

use super::{
    Look,
    canvas::{Canvas, Style},
    legend::Legend,
    raster::Window,
};
use crate::{
    error::{Result, invalid},
    report::ticks,
};

const MOST_PIXELS: u64 = 150_000_000;
/// Sizes in the figure's units.
const MARGIN: f32 = 20.0;
const TITLE: f32 = 26.0;
const CAPTION: f32 = 19.0;
const TICK: f32 = 13.0;

pub struct Figure<'a> {
    look: &'a Look<'a>,
    legend: Option<Legend<'a>>,
    columns: u32,
    /// The top left corner of the first panel, and the way from one panel to the next.
    origin: [u32; 2],
    pitch: [u32; 2],
    pub size: [u32; 2],
}

impl<'a> Figure<'a> {
    pub fn new(look: &'a Look, panels: u32, [width, height]: [u32; 2], has_captions: bool) -> Result<Self> {
        let options = look.options;
        let pixels = |units: f32, wanted: bool| if wanted { (units * look.unit).round() as u32 } else { 0 };
        let columns = if panels <= 3 { panels } else { f64::from(panels).sqrt().ceil() as u32 };
        let (margin, title) = (pixels(MARGIN, true), pixels(2.0 * TITLE, options.title.is_some()));
        let before = [pixels(4.0 * TICK, options.axes), pixels(2.0 * CAPTION, has_captions)];
        let pitch = [before[0] + width + margin, before[1] + height + pixels(2.0 * TICK, options.axes) + margin];
        let grid = [columns * pitch[0], panels.div_ceil(columns) * pitch[1]];

        let legend = (!options.no_legend).then(|| Legend::new(look, (grid[1] - margin) as f32));
        let beside = legend.as_ref().map_or([0; 2], |legend| legend.size().map(|side| side.ceil() as u32 + margin));
        let size = [margin + grid[0] + beside[0], margin + title + grid[1].max(beside[1])];
        if u64::from(size[0]) * u64::from(size[1]) > MOST_PIXELS {
            let most = MOST_PIXELS / 1_000_000;
            return Err(invalid!("the image would be {} × {}, over {most} megapixels: lower --size", size[0], size[1]));
        }
        Ok(Self { look, legend, columns, origin: [margin + before[0], margin + title + before[1]], pitch, size })
    }

    /// All but the panels.
    pub fn background(&self) -> Canvas {
        let Look { font, colors, unit, options, .. } = self.look;
        let mut canvas = Canvas::new(self.size, colors.paper);
        let ([width, height], margin) = (self.size.map(|side| side as f32), MARGIN * unit);
        if let Some(title) = &options.title {
            let title = font.fit(title, TITLE * unit, width - 2.0 * margin);
            canvas.text(font, &title, [margin, margin + 0.7 * TITLE * unit], Style::new(TITLE * unit, colors.text));
        }
        if let Some(legend) = &self.legend {
            let ([legend_width, legend_height], top) = (legend.size(), self.origin[1] as f32);
            let top = (top + height - margin - legend_height) / 2.0;
            legend.draw(&mut canvas, [(width - margin - legend_width).round(), top.min(height - legend_height)]);
        }
        canvas
    }

    pub fn place(&self, canvas: &mut Canvas, number: u32, panel: Canvas, window: &Window, caption: Option<&str>) {
        let Look { font, colors, unit, options, .. } = self.look;
        let cell = [number % self.columns, number / self.columns];
        let corner = [0, 1].map(|axis| self.origin[axis] + cell[axis] * self.pitch[axis]);
        let ([left, top], [width, height]) = (corner.map(|at| at as f32), panel.size.map(|side| side as f32));
        canvas.paste(&panel, corner);
        if let Some(caption) = caption {
            let style = Style::new(CAPTION * unit, colors.text).aligned(0.5);
            canvas.text(font, &font.fit(caption, style.size, width), [left + width / 2.0, top - style.size], style);
        }
        let bottom = top + height;
        if options.axes || options.zoom.is_some() {
            canvas.frame([left, top], [left + width, bottom], *unit, colors.muted);
        }
        if options.axes {
            let (bounds, style) = (window.bounds(), Style::new(TICK * unit, colors.muted));
            let [across, up] = [0, 1].map(|axis| ticks::between(bounds.low[axis].into(), bounds.high[axis].into()));
            for tick in across {
                let x = left + tick.at * width;
                canvas.line([x, bottom], [x, bottom + 5.0 * unit], *unit, colors.muted);
                canvas.text(font, &tick.text, [x, bottom + 16.0 * unit], style.aligned(0.5));
            }
            for tick in up {
                let y = bottom - tick.at * height;
                canvas.line([left - 5.0 * unit, y], [left, y], *unit, colors.muted);
                canvas.text(font, &tick.text, [left - 9.0 * unit, y], style.aligned(1.0));
            }
        }
    }
}
