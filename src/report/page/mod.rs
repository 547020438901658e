//! One HTML file that holds a map, a viewer and everything that those need.

use std::{borrow::Cow, io::Write};

use arrow_array::Array;
use base64::{Engine, engine::general_purpose::STANDARD};
use bytemuck::{NoUninit, cast_slice};
use serde::Serialize;

use super::{
    Plot, PlotOptions, class_names,
    color::{ColorKey, Coloring, Rgb, ThemeColors, as_numbers},
    format::format_count,
    options::Interpretation,
    plot::{PlotColumn, PlottedMap},
    rows::{sample, sample_from},
    ticks::Tick,
    view::{Camera, Plane, Viewport},
};
use crate::error::{Result, failed, invalid};

/// A page holds a sample of this many rows, unless `--sample` gives another number.
pub const DEFAULT_ROWS: u32 = 1_000_000;
/// Chromium cannot hold a string much longer than this.
const MAX_BYTES: usize = 500_000_000;
/// JavaScript's numbers hold whole numbers exactly below this limit.
const EXACT_INTEGER_LIMIT: f64 = (1u64 << 53) as f64;

/// The page's scripts read this, as JSON, under the name `data`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PageData<'a> {
    title: Option<&'a str>,
    summary: String,
    /// This holds each point's row in the map, unless the page has all rows.
    rows: Option<TypedArray>,
    axes: Vec<TypedArray>,
    /// For a 3D map, these are the camera's directions to the right and up.
    basis: Option<[[f32; 3]; 2]>,
    /// These are the lower left and upper right corners of the first view.
    limits: [[f32; 2]; 2],
    /// These points start out selected.
    highlighted: Vec<usize>,
    point_size: Option<f32>,
    /// This is the colour of the background.
    paper: Rgb,
    text: Rgb,
    muted: Rgb,
    columns: Vec<PageColumn>,
    /// This is the index of the column that colours the points at first.
    color: usize,
}

/// This is a column, or the density, by which the page can colour the points.
#[derive(Serialize)]
struct PageColumn {
    name: String,
    codes: TypedArray,
    palette: Vec<Rgb>,
    /// Only a column of classes has their names.
    classes: Option<Vec<String>>,
    /// The classes' names are written at these points.
    places: Vec<u32>,
    /// Only a scale has ticks.
    ticks: Option<Vec<Tick>>,
    /// A scale has the exact values too, unless it is the density.
    values: Option<TypedArray>,
}

/// This encodes a JavaScript typed array, as the name of its constructor and its bytes.
#[derive(Serialize)]
struct TypedArray {
    array: &'static str,
    base64: String,
}

impl TypedArray {
    fn new<T: NoUninit>(array: &'static str, values: &[T]) -> Self {
        Self { array, base64: STANDARD.encode(cast_slice::<_, u8>(values)) }
    }

    /// Encodes the codes in one byte each if all of them fit.
    fn of_codes(codes: &[u32]) -> Self {
        match codes.iter().map(|&code| u8::try_from(code)).collect::<Result<Vec<_>, _>>() {
            Ok(bytes) => Self::new("Uint8Array", &bytes),
            Err(_) => Self::new("Uint32Array", codes),
        }
    }
}

pub fn write(plot: &Plot, options: &PlotOptions, mut out: impl Write, note: &dyn Fn(&str)) -> Result<()> {
    let whole = &plot.maps[0];
    let camera = Camera::new(options.angle);
    let within = options.zoom.map(|zoom| camera.project(&whole.positions).rows_within(zoom));
    let eligible = within.as_ref().map_or(whole.rows(), Vec::len);
    if eligible == 0 {
        return Err(invalid!("no point lies in the --box: see the map's coordinates in a PNG with --axes"));
    }
    let rows = choose_rows(whole, within.as_deref(), options.sample.unwrap_or(DEFAULT_ROWS) as usize);
    let map = if rows.len() < whole.rows() { Cow::Owned(whole.take(&rows)?) } else { Cow::Borrowed(whole) };
    let highlighted = Vec::from_iter(whole.highlighted.iter().filter_map(|row| rows.binary_search(row).ok()));
    let plane = camera.project(&map.positions);
    let limits = options.zoom.unwrap_or_else(|| plane.limits(&[]));

    let mut summary = format!("{} rows{}", format_count(eligible), if within.is_some() { " in a box" } else { "" });
    if rows.len() < eligible {
        summary = format!("A sample of {} of the {summary}", format_count(rows.len()));
        note(&format!("the page holds a sample of {} of {} rows", format_count(rows.len()), format_count(eligible)));
    }
    let (columns, color) = columns(&map, &plane, limits, options)?;
    let colors = ThemeColors::of(options.theme);
    let data = PageData {
        title: options.title.as_deref(),
        summary,
        rows: (rows.len() < whole.rows()).then(|| TypedArray::new("Uint32Array", &rows)),
        axes: map.positions.0.iter().map(|axis| TypedArray::new("Float32Array", axis)).collect(),
        basis: plane.depth.is_some().then_some([camera.right, camera.up]),
        limits: [limits.low, limits.high],
        highlighted,
        point_size: options.point_size,
        paper: colors.background,
        text: colors.text,
        muted: colors.muted,
        columns,
        color,
    };
    let json = serde_json::to_string(&data).map_err(|error| failed!("cannot encode the page: {error}"))?;
    if json.len() > MAX_BYTES {
        let size = json.len() / 1_000_000;
        return Err(invalid!("the page would be {size} MB, which no browser opens: plot it with a lower --sample"));
    }
    // Only a `<` can end a script or open a comment in one, and JSON has another way to spell it.
    out.write_all(html(&json.replace('<', r"\u003c")).as_bytes())
        .map_err(|error| failed!("cannot write the page: {error}"))
}

/// Returns up to `max_rows` rows for the page, in ascending order, from all rows or from those `within` a box. The
/// highlighted rows are taken first, and a sample of the others fills the room that they leave.
fn choose_rows(map: &PlottedMap, within: Option<&[u32]>, max_rows: usize) -> Vec<u32> {
    if within.is_none() && map.highlighted.is_empty() {
        return sample(max_rows, map.rows());
    }
    let eligible = within.map_or_else(|| (0..map.rows() as u32).collect(), <[u32]>::to_vec);
    let (wanted, others): (Vec<_>, Vec<_>) =
        eligible.iter().partition(|row| map.highlighted.binary_search(row).is_ok());
    let mut rows = sample_from(max_rows, &wanted);
    rows.extend(sample_from(max_rows - rows.len(), &others));
    rows.sort_unstable();
    rows
}

/// Returns the map's columns followed by the density, and the index of the one that colours the points at first.
fn columns(
    map: &PlottedMap,
    plane: &Plane,
    limits: Viewport,
    options: &PlotOptions,
) -> Result<(Vec<PageColumn>, usize)> {
    let encode = |coloring: Coloring, values| {
        let codes = TypedArray::of_codes(&coloring.codes);
        let palette = coloring.palette(options.theme).into();
        let (classes, ticks) = match coloring.key {
            ColorKey::Classes { names, .. } => (Some(names), None),
            ColorKey::Scale(ticks) => (None, Some(ticks)),
        };
        let is_named = classes.is_some() && !options.no_names;
        let places =
            if is_named { class_names::rows_to_label(plane, &coloring.codes, limits, plane.rows()) } else { vec![] };
        PageColumn { name: coloring.title, codes, palette, classes, places, ticks, values }
    };
    let column = |column: &PlotColumn, reading| -> Result<PageColumn> {
        let coloring = Coloring::of_column(&[column], reading)?;
        let ColorKey::Scale(_) = coloring.key else { return Ok(encode(coloring, None)) };
        let numbers = as_numbers(&column.values)?;
        // Integers that JavaScript would round, such as ids, are sent as the text of classes.
        if column.values.data_type().is_integer() && numbers.iter().any(|number| number.abs() >= EXACT_INTEGER_LIMIT) {
            return Ok(encode(Coloring::of_column(&[column], Some(Interpretation::Classes))?, None));
        }
        let values = match column.values.data_type().primitive_width() {
            Some(..=4) if column.values.data_type().is_floating() => {
                TypedArray::new("Float32Array", &Vec::from_iter(numbers.into_iter().map(|number| number as f32)))
            }
            _ => TypedArray::new("Float64Array", &numbers),
        };
        Ok(encode(coloring, Some(values)))
    };

    let mut columns = Vec::from_iter(map.color.as_ref().map(|color| column(color, options.reading)).transpose()?);
    for other in &map.columns {
        if columns.iter().all(|present| present.name != other.name) {
            columns.push(column(other, None)?);
        }
    }
    let color = if Coloring::is_by_column(map, options)? { 0 } else { columns.len() };
    columns.push(encode(Coloring::of_density(std::slice::from_ref(plane)), None));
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
