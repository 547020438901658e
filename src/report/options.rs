//! What the user may choose about a picture.

use std::{ops::RangeInclusive, path::PathBuf};

use super::{
    Picture,
    view::{CameraAngle, Viewport},
};
use crate::{
    error::{Result, invalid},
    region::Region,
};

/// This value of `--color` colours the points by their density, and names no column.
pub const DENSITY: &str = "density";
const SIDES: RangeInclusive<u32> = 200..=10_000;
const POINT_SIZES: RangeInclusive<f32> = 1.0..=60.0;
const IMAGE_HEADING: &str = "For a PNG";
const PAGE_HEADING: &str = "For an HTML page";

#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args), group(skip))]
pub struct PlotOptions {
    /// A column of the map, a file of labels, FILE:COLUMN, or `density` [default: the map's labels, or else density]
    #[cfg_attr(feature = "cli", arg(long, visible_alias = "labels", value_name = "WHAT"))]
    pub color: Option<String>,
    /// The map's two or three columns, or its array [default: x, y and perhaps z, or else its only such numbers]
    #[cfg_attr(feature = "cli", arg(long, value_name = "A,B", value_delimiter = ','))]
    pub coordinates: Option<Vec<String>>,
    /// The column by which a file of labels is joined to the map; empty to join by position [default: ids that both
    /// have]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub id: Option<String>,
    /// How to read the colours' column [default: text and a few whole numbers are classes]
    #[cfg_attr(feature = "cli", arg(long = "as", value_name = "KIND"))]
    pub reading: Option<Interpretation>,
    /// The background
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t))]
    pub theme: Theme,
    /// A title above the map
    #[cfg_attr(feature = "cli", arg(long))]
    pub title: Option<String>,
    /// Show only what lies between two opposite corners
    #[cfg_attr(
        feature = "cli",
        arg(long = "box", value_name = "X0,Y0,X1,Y1", value_parser = parse_zoom, allow_hyphen_values = true)
    )]
    pub zoom: Option<Viewport>,
    /// Rows to pick out: numbers from 0 such as `7,100-120`, or COLUMN=VALUE. May be repeated
    #[cfg_attr(feature = "cli", arg(long, value_name = "ROWS", value_parser = parse_highlight))]
    pub highlight: Vec<Highlight>,
    /// Where to look at a 3D map from, in degrees [default: 30,25]
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "AZIMUTH,ELEVATION", value_parser = parse_angle, allow_hyphen_values = true)
    )]
    pub angle: Option<CameraAngle>,
    /// Of a file of snapshots, draw only the one taken at this iteration
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub iteration: Option<u32>,
    /// The diameter of a point, in pixels [default: smaller the more points there are]
    #[cfg_attr(feature = "cli", arg(long, value_name = "PIXELS", value_parser = parse_point_size))]
    pub point_size: Option<f32>,
    /// Do not write the classes' names on the map
    #[cfg_attr(feature = "cli", arg(long))]
    pub no_names: bool,

    /// The pixels of each map, as its longer side or WIDTHxHEIGHT [default: 1600, or 1000 for several]
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "PIXELS", value_parser = parse_size, help_heading = IMAGE_HEADING)
    )]
    pub size: Option<PanelSize>,
    /// Leave out the legend or colour bar
    #[cfg_attr(feature = "cli", arg(long, help_heading = IMAGE_HEADING))]
    pub no_legend: bool,
    /// Frame the map with numbered axes, from which to choose a --box
    #[cfg_attr(feature = "cli", arg(long, help_heading = IMAGE_HEADING))]
    pub axes: bool,
    /// Mark each anchor at the mean of its points
    #[cfg_attr(feature = "cli", arg(long, help_heading = IMAGE_HEADING))]
    pub anchors: bool,
    /// Draw the attraction and repulsion that snapshots recorded
    #[cfg_attr(feature = "cli", arg(long, help_heading = IMAGE_HEADING))]
    pub forces: bool,
    /// A TrueType or OpenType font, for scripts other than Latin, Greek and Cyrillic
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", help_heading = IMAGE_HEADING))]
    pub font: Option<PathBuf>,

    /// More columns for the page to hold, as names or patterns [default: only row numbers and labels]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = PAGE_HEADING))]
    pub columns: Vec<String>,
    /// The most rows that the page holds: of more, it takes a sample [default: 1000000]
    #[cfg_attr(
        feature = "cli",
        arg(
            long,
            value_name = "ROWS",
            value_parser = clap::value_parser!(u32).range(1..=5_000_000),
            help_heading = PAGE_HEADING
        )
    )]
    pub sample: Option<u32>,
}

/// This says whether a column's values are shown as classes or as numbers on a scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Interpretation {
    Classes,
    Numbers,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Theme {
    #[default]
    Light,
    Dark,
}

/// One `--highlight` picks rows either by their numbers or by their value in a column.
#[derive(Clone, Debug, PartialEq)]
pub enum Highlight {
    Rows(Vec<RangeInclusive<u32>>),
    Equal { column: String, value: String },
}

/// This is the size of one panel in pixels, without the margins and the legend.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PanelSize {
    LongerSide(u32),
    Exactly { width: u32, height: u32 },
}

impl PlotOptions {
    /// Refuses an option that this kind of picture would ignore.
    pub fn check(&self, picture: Picture) -> Result<()> {
        let (inapplicable, extension) = match picture {
            Picture::Image => (vec![("columns", !self.columns.is_empty()), ("sample", self.sample.is_some())], "html"),
            Picture::Page => {
                let given = [
                    ("size", self.size.is_some()),
                    ("no-legend", self.no_legend),
                    ("axes", self.axes),
                    ("anchors", self.anchors),
                    ("forces", self.forces),
                    ("font", self.font.is_some()),
                ];
                (given.into(), "png")
            }
        };
        match inapplicable.iter().find(|(_, given)| *given) {
            Some((flag, _)) => Err(invalid!("--{flag} is only for an output that ends in .{extension}")),
            None => Ok(()),
        }
    }
}

fn parse_angle(text: &str) -> Result<CameraAngle, &'static str> {
    let number = |part: &str| part.trim().parse().ok().filter(|number: &f32| number.is_finite());
    let angle = |(azimuth, elevation)| Some(CameraAngle { azimuth: number(azimuth)?, elevation: number(elevation)? });
    text.split_once(',').and_then(angle).ok_or("give 2 numbers with a comma between them")
}

fn parse_zoom(text: &str) -> Result<Viewport, &'static str> {
    let bounds = match &text.parse::<Region>()?.0[..] {
        [x, y] => Some(Viewport { low: [*x.start(), *y.start()], high: [*x.end(), *y.end()] }),
        _ => None,
    };
    let has_area = |bounds: &Viewport| bounds.sides().iter().all(|side| side.is_normal());
    bounds.filter(has_area).ok_or("a picture's box has only X and Y, and a finite width and height")
}

fn parse_point_size(text: &str) -> Result<f32, String> {
    let size = text.parse().ok().filter(|size| POINT_SIZES.contains(size));
    size.ok_or(format!("give a number from {} to {}", POINT_SIZES.start(), POINT_SIZES.end()))
}

fn parse_size(text: &str) -> Result<PanelSize, String> {
    let sides = text.split(['x', 'X', '×']).map(|side| side.parse().ok().filter(|side| SIDES.contains(side)));
    match sides.collect::<Vec<_>>()[..] {
        [Some(side)] => Ok(PanelSize::LongerSide(side)),
        [Some(width), Some(height)] => Ok(PanelSize::Exactly { width, height }),
        _ => Err(format!("give a side such as 1600, or 1600x900, each from {} to {}", SIDES.start(), SIDES.end())),
    }
}

fn parse_highlight(text: &str) -> Result<Highlight, String> {
    if let Some((column, value)) = text.split_once('=') {
        return Ok(Highlight::Equal { column: column.into(), value: value.into() });
    }
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
    };
    let ranges: Option<_> = text.split(',').map(range).collect();
    ranges.map(Highlight::Rows).ok_or("give row numbers such as 7,100-120, or COLUMN=VALUE".into())
}
