//! One map in its rectangle: the points, and all that is drawn over them.

use rayon::prelude::*;

use super::{
    canvas::{Canvas, Point, TextStyle},
    raster::Raster,
    style::FigureStyle,
    transform::PixelTransform,
};
use crate::{
    error::Result,
    input::{Classes, MISSING},
    quantile::quantile,
    report::{
        class_names,
        color::ColorKey,
        format::format_count,
        plot::{PlotColumn, PlottedMap, RecordedForces},
        rows::sample,
        view::{Camera, Plane, Viewport},
    },
};

/// The points keep this share of their opacity behind highlights, anchors or arrows.
const FADED_OPACITY: f32 = 0.3;
/// If no more rows than this are highlighted, each gets a ring and its row number.
const MAX_NUMBERED_ROWS: usize = 30;
/// At most this many classes are named on the map.
const MAX_NAMES: usize = 48;
/// The forces are drawn on about this many points.
const ARROWS: usize = 250;

pub struct Panel<'a> {
    style: &'a FigureStyle<'a>,
    map: &'a PlottedMap,
    plane: &'a Plane,
    codes: &'a [u32],
    transform: PixelTransform,
    canvas: Canvas,
    /// Further text must keep clear of these boxes.
    occupied: Vec<PixelBox>,
}

struct PixelBox {
    top_left: Point,
    bottom_right: Point,
}

impl PixelBox {
    fn around(middle: Point, half_sides: [f32; 2]) -> Self {
        Self {
            top_left: [0, 1].map(|axis| middle[axis] - half_sides[axis]),
            bottom_right: [0, 1].map(|axis| middle[axis] + half_sides[axis]),
        }
    }

    fn grown(&self, margin: f32) -> Self {
        Self { top_left: self.top_left.map(|at| at - margin), bottom_right: self.bottom_right.map(|at| at + margin) }
    }

    fn overlaps(&self, other: &Self) -> bool {
        (0..2).all(|axis| {
            self.top_left[axis] < other.bottom_right[axis] && other.top_left[axis] < self.bottom_right[axis]
        })
    }
}

impl<'a> Panel<'a> {
    pub fn new(
        style: &'a FigureStyle,
        map: &'a PlottedMap,
        plane: &'a Plane,
        codes: &'a [u32],
        transform: PixelTransform,
    ) -> Self {
        Self {
            style,
            map,
            plane,
            codes,
            transform,
            canvas: Canvas::new(transform.size, style.colors.background),
            occupied: vec![],
        }
    }

    pub fn draw(mut self) -> Result<Canvas> {
        let Self { style, map, .. } = self;
        let options = style.options;
        let raster = Raster::new(self.plane, self.codes, &self.transform, style.mixer());
        let diameter = options.point_size.unwrap_or(raster.fitting_diameter());
        let is_faded = !map.highlighted.is_empty() || map.centers.is_some() || map.forces.is_some();
        raster.paint(&mut self.canvas, diameter, if is_faded { FADED_OPACITY } else { 1.0 });

        if let Some(centers) = &map.centers {
            self.draw_anchors(centers)?;
        }
        if let Some(forces) = &map.forces {
            self.draw_forces(forces, raster.points);
        }
        self.draw_highlights(diameter);
        if self.plane.depth.is_some() {
            self.draw_axis_directions();
        }
        match (options.zoom, map.rows() - raster.points) {
            (Some(_), _) if raster.points == 0 => self.draw_footnote("no row lies in this box"),
            (Some(_), _) => self.draw_overview(),
            (None, 0) => {}
            (None, 1) => self.draw_footnote("1 far row is out of view"),
            (None, beyond) => self.draw_footnote(&format!("{} far rows are out of view", format_count(beyond))),
        }
        if !options.no_names
            && let ColorKey::Classes { names, .. } = &style.coloring.key
        {
            self.draw_class_names(names, raster.points);
        }
        Ok(self.canvas)
    }

    fn sides(&self) -> Point {
        self.transform.size.map(|side| side as f32)
    }

    /// Paints the highlighted rows again, unfaded, as dots of at least `min_diameter`.
    fn draw_highlights(&mut self, min_diameter: f32) {
        let style = self.style;
        let rows = &self.map.highlighted;
        if rows.is_empty() {
            return;
        }
        let codes = Vec::from_iter(rows.iter().map(|&row| self.codes[row as usize]));
        let raster = Raster::new(&self.plane.take(rows), &codes, &self.transform, style.mixer());
        let diameter = min_diameter.max(0.6 * raster.fitting_diameter());
        raster.paint(&mut self.canvas, diameter, 1.0);
        if rows.len() > MAX_NUMBERED_ROWS {
            return;
        }
        let radius = diameter / 2.0 + 2.0 * style.unit;
        let pixels = Vec::from_iter(
            rows.iter().map(|&row| self.transform.pixel_of(self.plane.point(row)).map(|at| at.floor() + 0.5)),
        );
        for &at in &pixels {
            self.canvas.ring(at, radius, 1.5 * style.unit, style.colors.text);
            self.occupied.push(PixelBox::around(at, [radius; 2]));
        }
        for (row, at) in rows.iter().zip(pixels) {
            let gap = radius + 10.0 * style.unit;
            self.try_label(&row.to_string(), at, 13.0 * style.unit, 0.0, &[-gap, gap]);
        }
    }

    /// Draws each anchor at the mean of its points, as a disc whose area grows with their number.
    fn draw_anchors(&mut self, centers: &PlotColumn) -> Result<()> {
        let Classes { codes, counts, .. } = Classes::of(std::slice::from_ref(&centers.values))?;
        let sums: Vec<_> = [&self.plane.x, &self.plane.y]
            .par_iter()
            .map(|axis| {
                let mut sums = vec![0.0; counts.len() + 1];
                for (&value, &code) in axis.iter().zip(&codes) {
                    sums[code as usize] += f64::from(value);
                }
                sums
            })
            .collect();
        let style = self.style;
        let [width, height] = self.sides();
        for (code, &count) in (MISSING as usize + 1..).zip(&counts) {
            let at = self.transform.pixel_of([0, 1].map(|axis| (sums[axis][code] / count as f64) as f32));
            let share = count as f32 / codes.len() as f32;
            let radius = (0.06 * (share * width * height).sqrt()).clamp(style.unit, 9.0 * style.unit);
            self.canvas.disc(at, radius + style.unit, style.colors.background);
            self.canvas.disc(at, radius, style.colors.text);
        }
        Ok(())
    }

    /// Draws the forces on a sample of the rows as arrows. Without a box, the sample is the same in every snapshot.
    /// Both forces share a scale, which each snapshot sets anew.
    fn draw_forces(&mut self, forces: &RecordedForces, in_view: usize) {
        let style = self.style;
        // With a box, more rows are sampled, so that about as many arrows lie within it.
        let oversampling = style.options.zoom.map_or(1, |_| self.plane.rows() / in_view.max(1));
        let mut rows = sample(ARROWS * oversampling, self.plane.rows());
        rows.retain(|&row| self.transform.bounds().contains(self.plane.point(row)));
        let forces = [&forces.attraction, &forces.repulsion].map(|force| style.camera.project(&force.take(&rows)));
        let lengths = forces.iter().flat_map(|force| force.x.iter().zip(&force.y).map(|(x, y)| x.hypot(*y)));
        let Some(typical) = quantile(lengths.filter(|&length| length > 0.0), 0.8) else { return };
        for (force, color) in forces.iter().zip([style.colors.attraction, style.colors.repulsion]) {
            for (at, &row) in (0..).zip(&rows) {
                let from @ [x, y] = self.transform.pixel_of(self.plane.point(row));
                let [right, up] = force.point(at);
                // An arrow is cut short at three times the typical length.
                let scale = 32.0 * style.unit / typical.max(right.hypot(up) / 3.0);
                self.canvas.arrow(from, [x + right * scale, y - up * scale], 1.5 * style.unit, color);
            }
        }
    }

    /// Draws the directions of a 3D map's axes in the lower left corner, except for one that points almost at the
    /// viewer.
    fn draw_axis_directions(&mut self) {
        let style = self.style;
        let Camera { right, up, .. } = style.camera;
        let arm = 32.0 * style.unit;
        let room = 56.0 * style.unit;
        let origin = [room, self.sides()[1] - room];
        for (axis, name) in
            ["x", "y", "z"].into_iter().enumerate().filter(|&(axis, _)| right[axis].hypot(up[axis]) > 0.1)
        {
            let tip = |length: f32| [origin[0] + right[axis] * length, origin[1] - up[axis] * length];
            let text_style = TextStyle::new(13.0 * style.unit, style.colors.muted).aligned(0.5);
            self.canvas.arrow(origin, tip(arm), 1.2 * style.unit, style.colors.muted);
            self.canvas.text(&style.font, name, tip(arm + 11.0 * style.unit / right[axis].hypot(up[axis])), text_style);
        }
        self.occupied.push(PixelBox::around(origin, [room; 2]));
    }

    /// Draws the whole map in the lower right corner, with a frame around the part that is in view.
    fn draw_overview(&mut self) {
        let style = self.style;
        let side = self.transform.size[0].min(self.transform.size[1]) / 5;
        let rows = sample(200_000, self.plane.rows());
        let plane = self.plane.take(&rows);
        let codes = Vec::from_iter(rows.iter().map(|&row| self.codes[row as usize]));
        let limits = plane.limits(&[]);
        let transform = PixelTransform::fit(limits.grown(0.05 * limits.longer_side()), [side; 2]);
        let mut inset = Canvas::new(transform.size, style.colors.background);
        let raster = Raster::new(&plane, &codes, &transform, style.mixer());
        raster.paint(&mut inset, raster.fitting_diameter(), 0.8);
        let Viewport { low, high } = self.transform.bounds();
        let corner = |point| transform.pixel_of(point).map(|at| at.clamp(0.0, side as f32));
        inset.stroke_rect(corner([low[0], high[1]]), corner([high[0], low[1]]), 1.5 * style.unit, style.colors.text);
        inset.stroke_rect([0.0; 2], [side as f32; 2], 2.0 * style.unit, style.colors.muted);

        let corner = self.transform.size.map(|whole| whole - side);
        self.canvas.paste(&inset, corner);
        self.occupied.push(PixelBox { top_left: corner.map(|at| at as f32), bottom_right: self.sides() });
    }

    fn draw_footnote(&mut self, text: &str) {
        let style = self.style;
        let text_style =
            TextStyle::new(12.0 * style.unit, style.colors.muted).aligned(1.0).with_halo(style.colors.background);
        self.canvas.text(&style.font, text, self.sides().map(|side| side - text_style.size), text_style);
    }

    fn draw_class_names(&mut self, names: &[String], in_view: usize) {
        let rows = class_names::rows_to_label(self.plane, self.codes, self.transform.bounds(), in_view);
        // If there are many names, they are smaller and keep their distance, or else all would go to one crowded part
        // of the map.
        let is_crowded = rows.len() > 24;
        let size = if is_crowded { 13.0 } else { 19.0 } * self.style.unit;
        let clearance = if is_crowded { 16.0 } else { 0.0 } * self.style.unit;
        let mut written = 0;
        for row in rows {
            let name = &names[self.codes[row as usize] as usize - 1];
            let name = self.style.font.fit(name, size, 14.0 * size);
            let at = self.transform.pixel_of(self.plane.point(row));
            if self.try_label(&name, at, size, clearance, &[0.0, -0.7 * size, 0.7 * size]) {
                written += 1;
            }
            if written == MAX_NAMES {
                break;
            }
        }
    }

    /// Draws a label at `at`, moved down by the first of the `shifts` that keeps it clear of the occupied boxes. Later
    /// labels then stay `clearance` pixels away from it. Returns false, and draws nothing, if `at` is out of view or no
    /// shift helps.
    fn try_label(&mut self, text: &str, at: Point, size: f32, clearance: f32, shifts: &[f32]) -> bool {
        let style = self.style;
        let sides = self.sides();
        if (0..2).any(|axis| !(0.0..sides[axis]).contains(&at[axis])) {
            return false;
        }
        let half = [style.font.width(text, size) / 2.0 + 0.3 * size, 0.6 * size];
        let is_clear = |&middle: &Point| {
            let label = PixelBox::around(middle, half);
            !self.occupied.iter().any(|other| label.overlaps(other))
        };
        let inside = |place: Point| [0, 1].map(|axis| place[axis].max(half[axis]).min(sides[axis] - half[axis]));
        let Some(middle) = shifts.iter().map(|shift| inside([at[0], at[1] + shift])).find(is_clear) else {
            return false;
        };
        let text_style = TextStyle::new(size, style.colors.text).aligned(0.5).with_halo(style.colors.background);
        self.canvas.text(&style.font, text, middle, text_style);
        self.occupied.push(PixelBox::around(middle, half).grown(clearance));
        true
    }
}
