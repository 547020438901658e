//! What all parts of an image share.

use super::{font::Font, raster::ColorMixer};
use crate::report::{
    PlotOptions,
    color::{ColorKey, Coloring, Rgb, SHADES, ThemeColors},
    view::Camera,
};

pub struct FigureStyle<'a> {
    pub options: &'a PlotOptions,
    pub coloring: &'a Coloring,
    pub palette: [Rgb; SHADES],
    pub colors: ThemeColors,
    pub font: Font<'a>,
    pub camera: Camera,
    /// Text and lines are sized in units of this many pixels. A unit is about a thousandth of a panel's side.
    pub unit: f32,
}

impl FigureStyle<'_> {
    pub fn mixer(&self) -> ColorMixer<'_> {
        ColorMixer { palette: &self.palette, is_scale: matches!(self.coloring.key, ColorKey::Scale(_)) }
    }
}
