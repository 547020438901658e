//! A PNG image of one map, of several side by side, or of snapshots as an animation.
//!
//! Each map is drawn in a *panel*. The *figure* arranges the panels with their title, axes and legend.

mod canvas;
mod figure;
mod font;
mod legend;
mod panel;
mod png;
mod raster;
mod style;
mod transform;

use std::{
    fs,
    io::{self, Write},
};

use rayon::prelude::*;

use self::{figure::Figure, font::Font, panel::Panel, png::PngWriter, style::FigureStyle, transform::PixelTransform};
use super::{
    Plot, PlotOptions,
    color::{Coloring, ThemeColors},
    options::PanelSize,
    plot::PlottedMap,
    view::{Camera, Plane, Viewport},
};
use crate::error::{Error, IoContext, Result, failed};

/// The view leaves this much space around the points, as a share of their longer side.
const PADDING: f32 = 0.02;

pub fn write(plot: &Plot, options: &PlotOptions, out: impl Write, note: &dyn Fn(&str)) -> Result<()> {
    let maps = &plot.maps;
    let camera = Camera::new(options.angle);
    let font = options.font.as_ref().map(|path| fs::read(path).reading(path)).transpose()?;
    let planes: Vec<_> = maps.iter().map(|map| camera.project(&map.positions)).collect();
    let coloring = Coloring::of_maps(maps, &planes, options)?;
    let view = |(plane, map): (&Plane, &PlottedMap)| {
        options.zoom.unwrap_or_else(|| {
            let limits = plane.limits(&map.highlighted);
            limits.grown(PADDING * limits.longer_side())
        })
    };
    let views: Vec<_> = planes.par_iter().zip(maps).map(view).collect();
    let size = panel_size(options, &views);

    let panels = if plot.animated { 1 } else { maps.len() };
    // Panels in a row are printed smaller, so their text is larger.
    let unit = (size[0] * size[1]).isqrt() as f32 / if maps.len() > 1 { 800.0 } else { 950.0 };
    let style = FigureStyle {
        options,
        coloring: &coloring,
        palette: coloring.palette(options.theme),
        colors: ThemeColors::of(options.theme),
        font: Font::new(font.as_deref())?,
        camera,
        unit: unit.max(0.7),
    };
    let figure = Figure::new(&style, panels as u32, size, maps[0].name.is_some())?;
    let frames = maps.len() / panels;
    let mut png = PngWriter::new(out, figure.size, frames as u32).map_err(write_error)?;
    let mut codes = &coloring.codes[..];
    for first in (0..maps.len()).step_by(panels) {
        let mut canvas = figure.background();
        for (number, at) in (0..).zip(first..first + panels) {
            let map = &maps[at];
            let transform = PixelTransform::fit(views[at], size);
            let codes = codes.split_off(..map.rows()).expect("each row has a code");
            let panel = Panel::new(&style, map, &planes[at], codes, transform).draw()?;
            figure.place(&mut canvas, number, panel, &transform, map.name.as_deref());
        }
        png.write_frame(&canvas.pixels).map_err(write_error)?;
    }
    if let Some(letter) = style.font.missing_glyph.get() {
        note(&format!("the image's font has no `{letter}`: give `qvis plot --font` one that has"));
    }
    Ok(())
}

/// Returns the default for a panel's longer side, in pixels.
pub fn default_side(panels: usize) -> u32 {
    if panels > 1 { 1000 } else { 1600 }
}

/// Returns the width and height of each panel. If all maps have the same view, the panel takes its shape, but its
/// shorter side is at least 0.4 of the longer. Otherwise the panels are square.
fn panel_size(options: &PlotOptions, views: &[Viewport]) -> [u32; 2] {
    let longer = match options.size {
        Some(PanelSize::Exactly { width, height }) => return [width, height],
        Some(PanelSize::LongerSide(side)) => side,
        None => default_side(views.len()),
    };
    let shape = if views.iter().all(|view| *view == views[0]) { views[0].sides() } else { [1.0; 2] };
    shape.map(|side| (longer as f32 * (side / shape[0].max(shape[1])).max(0.4)).round() as u32)
}

fn write_error(error: io::Error) -> Error {
    failed!("cannot write the image: {error}")
}
