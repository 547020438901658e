//! A PNG: one map, several side by side, or snapshots as an animation.

mod canvas;
mod figure;
mod font;
mod legend;
mod panel;
mod png;
mod raster;

use std::{
    fs,
    io::{
        Write, {self},
    },
};

use rayon::prelude::*;

use self::{
    figure::Figure,
    font::Font,
    panel::Panel,
    png::Png,
    raster::{Ink, Window},
};
use super::{
    Plot, PlotOptions,
    color::{ColorKey, Coloring, Colors, Rgb, SHADES},
    options::Size,
    plot::Sheet,
    view::{Camera, Plane, Viewport},
};
use crate::error::{Error, IoContext, Result, failed};

/// The space around the points, as a share of their longer side.
const PADDING: f32 = 0.02;

/// What all parts of an image share.
struct Look<'a> {
    options: &'a PlotOptions,
    coloring: &'a Coloring,
    palette: [Rgb; SHADES],
    colors: Colors,
    font: Font<'a>,
    camera: Camera,
    /// The pixels in a thousandth of a panel. Text and lines are sized in these.
    unit: f32,
}

impl Look<'_> {
    fn ink(&self) -> Ink<'_> {
        Ink { palette: &self.palette, is_scale: matches!(self.coloring.key, ColorKey::Scale(_)) }
    }
}

pub fn write(plot: &Plot, options: &PlotOptions, out: impl Write, note: &dyn Fn(&str)) -> Result<()> {
    let (sheets, camera) = (&plot.sheets, Camera::new(options.angle));
    let font = options.font.as_ref().map(|path| fs::read(path).reading(path)).transpose()?;
    let planes: Vec<_> = sheets.iter().map(|sheet| camera.see(&sheet.positions)).collect();
    let coloring = Coloring::of_sheets(sheets, &planes, options)?;
    let view = |(plane, sheet): (&Plane, &Sheet)| {
        options.zoom.unwrap_or_else(|| {
            let limits = plane.limits(&sheet.highlighted);
            limits.grown(PADDING * limits.longer_side())
        })
    };
    let views: Vec<_> = planes.par_iter().zip(sheets).map(view).collect();
    let size = panel_size(options, &views);

    let panels = if plot.animated { 1 } else { sheets.len() };
    // Panels in a row are printed smaller, so their text is larger.
    let unit = (size[0] * size[1]).isqrt() as f32 / if sheets.len() > 1 { 800.0 } else { 950.0 };
    let look = Look {
        options,
        coloring: &coloring,
        palette: coloring.palette(options.theme),
        colors: Colors::of(options.theme),
        font: Font::new(font.as_deref())?,
        camera,
        unit: unit.max(0.7),
    };
    let figure = Figure::new(&look, panels as u32, size, sheets[0].name.is_some())?;
    let mut png = Png::new(out, figure.size, (sheets.len() / panels) as u32).map_err(unwritten)?;
    let mut codes = &coloring.codes[..];
    for first in (0..sheets.len()).step_by(panels) {
        let mut canvas = figure.background();
        for (number, at) in (0..).zip(first..first + panels) {
            let (sheet, window) = (&sheets[at], Window::onto(views[at], size));
            let codes = codes.split_off(..sheet.rows()).expect("each row has a code");
            let panel = Panel::new(&look, sheet, &planes[at], codes, window).draw()?;
            figure.place(&mut canvas, number, panel, &window, sheet.name.as_deref());
        }
        png.add(&canvas.pixels).map_err(unwritten)?;
    }
    if let Some(letter) = look.font.lacking.get() {
        note(&format!("the image's font has no `{letter}`: give `qvis plot --font` one that has"));
    }
    Ok(())
}

/// The longer side of each of so many panels, in pixels.
pub fn usual_side(panels: usize) -> u32 {
    if panels > 1 { 1000 } else { 1600 }
}

/// A lone map or a box gives the panel its shape, within reason. Maps that differ get squares.
fn panel_size(options: &PlotOptions, views: &[Viewport]) -> [u32; 2] {
    let longer = match options.size {
        Some(Size::Exactly(width, height)) => return [width, height],
        Some(Size::LongerSide(side)) => side,
        None => usual_side(views.len()),
    };
    let shape = if views.iter().all(|view| *view == views[0]) { views[0].sides() } else { [1.0; 2] };
    shape.map(|side| (longer as f32 * (side / shape[0].max(shape[1])).max(0.4)).round() as u32)
}

fn unwritten(error: io::Error) -> Error {
    failed!("cannot write the image: {error}")
}
