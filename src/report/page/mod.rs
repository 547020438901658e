//! One HTML file that holds a map, a viewer and everything that those need.

use std::{borrow::Cow, io::Write};

use arrow_array::Array;
use base64::{Engine, engine::general_purpose::STANDARD};
use bytemuck::{NoUninit, cast_slice};
use serde::Serialize;

use super::{
    Plot, PlotOptions,
    color::{ColorKey, Coloring, Colors, Rgb, as_numbers},
    grouped, names,
    options::Reading,
    pick,
    plot::{PlotColumn, Sheet},
    sample,
    ticks::Tick,
    view::{Camera, Plane, Viewport},
};
use crate::error::{Result, failed, invalid};

pub const DEFAULT_ROWS: u32 = 1_000_000;
/// Chromium cannot hold a string much longer than this.
const MOST_BYTES: usize = 500_000_000;
/// JavaScript's numbers hold whole numbers exactly below this.
const EXACT: f64 = (1u64 << 53) as f64;

/// What `viewer.js` reads.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PageData<'a> {
    title: Option<&'a str>,
    summary: String,
    /// The map's row for each point, unless the page has them all.
    rows: Option<Packed>,
    axes: Vec<Packed>,
    /// For a 3D map, the directions that point right and up.
    basis: Option<&'a [[f32; 3]]>,
    /// The corners of the first view.
    limits: [[f32; 2]; 2],
    highlighted: Vec<usize>,
    point_size: Option<f32>,
    paper: Rgb,
    text: Rgb,
    muted: Rgb,
    columns: Vec<Shown>,
    /// Which of those colours the points at first.
    color: usize,
}

/// A column, or the density.
#[derive(Serialize)]
struct Shown {
    name: String,
    codes: Packed,
    palette: Vec<Rgb>,
    /// For classes: their names, and the points at which to write them.
    classes: Option<Vec<String>>,
    places: Vec<u32>,
    /// For a scale: its marks, and the values, unless it is the density.
    ticks: Option<Vec<Tick>>,
    values: Option<Packed>,
}

/// A JavaScript typed array.
#[derive(Serialize)]
struct Packed {
    array: &'static str,
    base64: String,
}

impl Packed {
    fn new<T: NoUninit>(array: &'static str, values: &[T]) -> Self {
        Self { array, base64: STANDARD.encode(cast_slice::<_, u8>(values)) }
    }

    fn of_codes(codes: &[u32]) -> Self {
        match codes.iter().map(|&code| u8::try_from(code)).collect::<Result<Vec<_>, _>>() {
            Ok(bytes) => Self::new("Uint8Array", &bytes),
            Err(_) => Self::new("Uint32Array", codes),
        }
    }
}

pub fn write(plot: &Plot, options: &PlotOptions, mut out: impl Write, note: &dyn Fn(&str)) -> Result<()> {
    let (whole, camera) = (&plot.sheets[0], Camera::new(options.angle));
    let within = options.zoom.map(|zoom| camera.see(&whole.positions).rows_within(zoom));
    let eligible = within.as_ref().map_or(whole.rows(), Vec::len);
    if eligible == 0 {
        return Err(invalid!("no point lies in the --box: see the map's coordinates in a PNG with --axes"));
    }
    let rows = choose_rows(whole, within.as_deref(), options.sample.unwrap_or(DEFAULT_ROWS) as usize);
    let sheet = if rows.len() < whole.rows() { Cow::Owned(whole.take(&rows)?) } else { Cow::Borrowed(whole) };
    let highlighted = Vec::from_iter(whole.highlighted.iter().filter_map(|row| rows.binary_search(row).ok()));
    let plane = camera.see(&sheet.positions);
    let limits = options.zoom.unwrap_or_else(|| plane.limits(&[]));

    let mut summary = format!("{} rows{}", grouped(eligible), if within.is_some() { " in a box" } else { "" });
    if rows.len() < eligible {
        summary = format!("A sample of {} of the {summary}", grouped(rows.len()));
        note(&format!("the page holds a sample of {} of {} rows", grouped(rows.len()), grouped(eligible)));
    }
    let (columns, color) = columns(&sheet, &plane, limits, options)?;
    let Colors { paper, text, muted, .. } = Colors::of(options.theme);
    let data = PageData {
        title: options.title.as_deref(),
        summary,
        rows: (rows.len() < whole.rows()).then(|| Packed::new("Uint32Array", &rows)),
        axes: sheet.positions.0.iter().map(|axis| Packed::new("Float32Array", axis)).collect(),
        basis: plane.depth.is_some().then(|| &camera.basis[..2]),
        limits: [limits.low, limits.high],
        highlighted,
        point_size: options.point_size,
        paper,
        text,
        muted,
        columns,
        color,
    };
    let json = serde_json::to_string(&data).map_err(|error| failed!("cannot encode the page: {error}"))?;
    if json.len() > MOST_BYTES {
        let size = json.len() / 1_000_000;
        return Err(invalid!("the page would be {size} MB, which no browser opens: plot it with a lower --sample"));
    }
    // Only a `<` can end a script or open a comment in one, and JSON has another way to spell it.
    out.write_all(html(&json.replace('<', r"\u003c")).as_bytes())
        .map_err(|error| failed!("cannot write the page: {error}"))
}

/// Ascending. Highlighted rows come before the sample, which fills what room they leave.
fn choose_rows(sheet: &Sheet, within: Option<&[u32]>, most: usize) -> Vec<u32> {
    if within.is_none() && sheet.highlighted.is_empty() {
        return sample(most, sheet.rows());
    }
    let eligible = within.map_or_else(|| (0..sheet.rows() as u32).collect(), <[u32]>::to_vec);
    let (wanted, others): (Vec<_>, Vec<_>) =
        eligible.iter().partition(|row| sheet.highlighted.binary_search(row).is_ok());
    let mut rows = pick(most, &wanted);
    rows.extend(pick(most - rows.len(), &others));
    rows.sort_unstable();
    rows
}

/// The sheet's columns and then the density, and which of them to colour by.
fn columns(sheet: &Sheet, plane: &Plane, limits: Viewport, options: &PlotOptions) -> Result<(Vec<Shown>, usize)> {
    let shown = |coloring: Coloring, values| {
        let (codes, palette) = (Packed::of_codes(&coloring.codes), coloring.palette(options.theme).into());
        let (classes, ticks) = match coloring.key {
            ColorKey::Classes(classes) => (Some(Vec::from_iter(classes.into_iter().map(|(name, _)| name))), None),
            ColorKey::Scale(ticks) => (None, Some(ticks)),
        };
        let is_named = classes.is_some() && !options.no_names;
        let places = if is_named { names::places(plane, &coloring.codes, limits, plane.rows()) } else { vec![] };
        Shown { name: coloring.title, codes, palette, classes, places, ticks, values }
    };
    let column = |column: &PlotColumn, reading| -> Result<Shown> {
        let coloring = Coloring::of_column(&[column], reading)?;
        let ColorKey::Scale(_) = coloring.key else { return Ok(shown(coloring, None)) };
        let numbers = as_numbers(&column.values)?;
        if column.values.data_type().is_integer() && numbers.iter().any(|number| number.abs() >= EXACT) {
            return Ok(shown(Coloring::of_column(&[column], Some(Reading::Classes))?, None));
        }
        let values = match column.values.data_type().primitive_width() {
            Some(..=4) if column.values.data_type().is_floating() => {
                Packed::new("Float32Array", &Vec::from_iter(numbers.into_iter().map(|number| number as f32)))
            }
            _ => Packed::new("Float64Array", &numbers),
        };
        Ok(shown(coloring, Some(values)))
    };

    let mut columns = Vec::from_iter(sheet.color.as_ref().map(|color| column(color, options.reading)).transpose()?);
    for other in &sheet.columns {
        if columns.iter().all(|shown| shown.name != other.name) {
            columns.push(column(other, None)?);
        }
    }
    let color = if Coloring::is_by_column(sheet, options)? { 0 } else { columns.len() };
    columns.push(shown(Coloring::of_density(std::slice::from_ref(plane)), None));
    Ok((columns, color))
}

fn html(data: &str) -> String {
    format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        licenses = include_str!("vendor/LICENSES.txt"),
        scatterplot = include_str!("vendor/scatterplot.js"),
        viewer = concat!(include_str!("table.js"), include_str!("legend.js"), include_str!("viewer.js")),
        data = data,
    )
}
