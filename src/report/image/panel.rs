//! One map in its rectangle: the points, and all that is drawn over them.

use rayon::prelude::*;

use super::{
    Look,
    canvas::{Canvas, Point, Style},
    raster::{Raster, Window},
};
use crate::{
    error::Result,
    input::{Classes, MISSING},
    quantile::quantile,
    report::{
        color::ColorKey,
        grouped, names,
        plot::{Axes, PlotColumn, Sheet},
        sample,
        view::{Plane, Viewport},
    },
};

/// The opacity left to points behind highlights, anchors or arrows.
const FADED: f32 = 0.3;
/// Up to this many highlighted rows get a ring and their number.
const MOST_TAGS: usize = 30;
const MOST_NAMES: usize = 48;
const ARROWS: usize = 250;

pub struct Panel<'a> {
    look: &'a Look<'a>,
    sheet: &'a Sheet,
    plane: &'a Plane,
    codes: &'a [u32],
    window: Window,
    canvas: Canvas,
    /// The corners of the boxes that text must keep clear of.
    taken: Vec<[Point; 2]>,
}

impl<'a> Panel<'a> {
    pub fn new(look: &'a Look, sheet: &'a Sheet, plane: &'a Plane, codes: &'a [u32], window: Window) -> Self {
        Self { look, sheet, plane, codes, window, canvas: Canvas::new(window.size, look.colors.paper), taken: vec![] }
    }

    pub fn draw(mut self) -> Result<Canvas> {
        let (look, sheet, options) = (self.look, self.sheet, self.look.options);
        let raster = Raster::new(self.plane, self.codes, &self.window, look.ink());
        let diameter = options.point_size.unwrap_or(raster.fitting_diameter());
        let is_backdrop = !sheet.highlighted.is_empty() || sheet.centers.is_some() || sheet.forces.is_some();
        raster.paint(&mut self.canvas, diameter, if is_backdrop { FADED } else { 1.0 });

        if let Some(centers) = &sheet.centers {
            self.anchors(centers)?;
        }
        if let Some(forces) = &sheet.forces {
            self.forces(forces, raster.points);
        }
        self.highlights(diameter);
        if self.plane.depth.is_some() {
            self.compass();
        }
        match (options.zoom, sheet.rows() - raster.points) {
            (Some(_), _) if raster.points == 0 => self.footnote("no row lies in this box"),
            (Some(_), _) => self.locator(),
            (None, 0) => {}
            (None, 1) => self.footnote("1 far row is out of view"),
            (None, beyond) => self.footnote(&format!("{} far rows are out of view", grouped(beyond))),
        }
        if let (ColorKey::Classes(classes), false) = (&look.coloring.key, options.no_names) {
            self.names(classes, raster.points);
        }
        Ok(self.canvas)
    }

    fn sides(&self) -> Point {
        self.window.size.map(|side| side as f32)
    }

    fn highlights(&mut self, least_diameter: f32) {
        let (look, rows) = (self.look, &self.sheet.highlighted);
        if rows.is_empty() {
            return;
        }
        let codes = Vec::from_iter(rows.iter().map(|&row| self.codes[row as usize]));
        let raster = Raster::new(&self.plane.take(rows), &codes, &self.window, look.ink());
        let diameter = least_diameter.max(0.6 * raster.fitting_diameter());
        raster.paint(&mut self.canvas, diameter, 1.0);
        if rows.len() > MOST_TAGS {
            return;
        }
        let radius = diameter / 2.0 + 2.0 * look.unit;
        let places =
            Vec::from_iter(rows.iter().map(|&row| self.window.pixel(self.plane.point(row)).map(|at| at.floor() + 0.5)));
        for &at in &places {
            self.canvas.ring(at, radius, 1.5 * look.unit, look.colors.text);
            self.taken.push([at.map(|at| at - radius), at.map(|at| at + radius)]);
        }
        for (row, at) in rows.iter().zip(places) {
            let gap = radius + 10.0 * look.unit;
            self.write(&row.to_string(), at, 13.0 * look.unit, 0.0, &[-gap, gap]);
        }
    }

    /// Each at the mean of its points, with an area that follows their number.
    fn anchors(&mut self, centers: &PlotColumn) -> Result<()> {
        let Classes { codes, counts, .. } = Classes::of(std::slice::from_ref(&centers.values))?;
        let sums: Vec<_> = [&self.plane.x, &self.plane.y]
            .par_iter()
            .map(|axis| {
                let mut sums = vec![0.0; counts.len() + 1];
                axis.iter().zip(&codes).for_each(|(&value, &code)| sums[code as usize] += f64::from(value));
                sums
            })
            .collect();
        let (look, [width, height]) = (self.look, self.sides());
        for (code, &count) in (MISSING as usize + 1..).zip(&counts) {
            let at = self.window.pixel([0, 1].map(|axis| (sums[axis][code] / count as f64) as f32));
            let share = count as f32 / codes.len() as f32;
            let radius = (0.06 * (share * width * height).sqrt()).clamp(look.unit, 9.0 * look.unit);
            self.canvas.disc(at, radius + look.unit, look.colors.paper);
            self.canvas.disc(at, radius, look.colors.text);
        }
        Ok(())
    }

    /// On the same rows in every snapshot. Both forces share a scale, which each snapshot sets anew.
    fn forces(&mut self, forces: &[Axes; 2], in_view: usize) {
        let look = self.look;
        let closeness = look.options.zoom.map_or(1, |_| self.plane.rows() / in_view.max(1));
        let mut rows = sample(ARROWS * closeness, self.plane.rows());
        rows.retain(|&row| self.window.bounds().contains(self.plane.point(row)));
        let forces = forces.each_ref().map(|force| look.camera.see(&force.take(&rows)));
        let lengths = forces.iter().flat_map(|force| force.x.iter().zip(&force.y).map(|(x, y)| x.hypot(*y)));
        let Some(typical) = quantile(lengths.filter(|&length| length > 0.0), 0.8) else { return };
        for (force, color) in forces.iter().zip([look.colors.attraction, look.colors.repulsion]) {
            for (at, &row) in (0..).zip(&rows) {
                let (from @ [x, y], [right, up]) = (self.window.pixel(self.plane.point(row)), force.point(at));
                let scale = 32.0 * look.unit / typical.max(right.hypot(up) / 3.0);
                self.canvas.arrow(from, [x + right * scale, y - up * scale], 1.5 * look.unit, color);
            }
        }
    }

    /// The directions of a 3D map's axes.
    fn compass(&mut self) {
        let (look, [right, up, _]) = (self.look, self.look.camera.basis);
        let (arm, room) = (32.0 * look.unit, 56.0 * look.unit);
        let origin = [room, self.sides()[1] - room];
        for (axis, name) in
            ["x", "y", "z"].into_iter().enumerate().filter(|&(axis, _)| right[axis].hypot(up[axis]) > 0.1)
        {
            let tip = |length: f32| [origin[0] + right[axis] * length, origin[1] - up[axis] * length];
            let style = Style::new(13.0 * look.unit, look.colors.muted).aligned(0.5);
            self.canvas.arrow(origin, tip(arm), 1.2 * look.unit, look.colors.muted);
            self.canvas.text(&look.font, name, tip(arm + 11.0 * look.unit / right[axis].hypot(up[axis])), style);
        }
        self.taken.push([origin.map(|at| at - room), origin.map(|at| at + room)]);
    }

    /// The whole map in a corner, with the part in view marked on it.
    fn locator(&mut self) {
        let look = self.look;
        let (side, rows) = (self.window.size[0].min(self.window.size[1]) / 5, sample(200_000, self.plane.rows()));
        let (plane, codes) = (self.plane.take(&rows), Vec::from_iter(rows.iter().map(|&row| self.codes[row as usize])));
        let limits = plane.limits(&[]);
        let window = Window::onto(limits.grown(0.05 * limits.longer_side()), [side; 2]);
        let mut inset = Canvas::new(window.size, look.colors.paper);
        let raster = Raster::new(&plane, &codes, &window, look.ink());
        raster.paint(&mut inset, raster.fitting_diameter(), 0.8);
        let Viewport { low, high } = self.window.bounds();
        let corner = |point| window.pixel(point).map(|at| at.clamp(0.0, side as f32));
        inset.frame(corner([low[0], high[1]]), corner([high[0], low[1]]), 1.5 * look.unit, look.colors.text);
        inset.frame([0.0; 2], [side as f32; 2], 2.0 * look.unit, look.colors.muted);

        let corner = self.window.size.map(|whole| whole - side);
        self.canvas.paste(&inset, corner);
        self.taken.push([corner.map(|at| at as f32), self.sides()]);
    }

    fn footnote(&mut self, text: &str) {
        let look = self.look;
        let style = Style::new(12.0 * look.unit, look.colors.muted).aligned(1.0).on(look.colors.paper);
        self.canvas.text(&look.font, text, self.sides().map(|side| side - style.size), style);
    }

    fn names(&mut self, classes: &[(String, usize)], in_view: usize) {
        let places = names::places(self.plane, self.codes, self.window.bounds(), in_view);
        // Of many names, those written keep their distance, or all would go to one crowded part.
        let [size, berth] =
            if places.len() <= 24 { [19.0, 0.0] } else { [13.0, 16.0] }.map(|units| units * self.look.unit);
        let mut written = 0;
        for row in places {
            let name = &classes[self.codes[row as usize] as usize - 1].0;
            let name = self.look.font.fit(name, size, 14.0 * size);
            let at = self.window.pixel(self.plane.point(row));
            written += usize::from(self.write(&name, at, size, berth, &[0.0, -0.7 * size, 0.7 * size]));
            if written == MOST_NAMES {
                break;
            }
        }
    }

    /// Writes at the first of the `shifts` down from `at` that is clear of other text, if one is.
    /// Later text then keeps `berth` away.
    fn write(&mut self, text: &str, at: Point, size: f32, berth: f32, shifts: &[f32]) -> bool {
        let (look, sides) = (self.look, self.sides());
        if (0..2).any(|axis| !(0.0..sides[axis]).contains(&at[axis])) {
            return false;
        }
        let half = [look.font.width(text, size) / 2.0 + 0.3 * size, 0.6 * size];
        let corners = |middle: Point| [-1.0, 1.0].map(|sign| [0, 1].map(|axis| middle[axis] + sign * half[axis]));
        let is_clear = |&middle: &Point| {
            let [low, high] = corners(middle);
            !self.taken.iter().any(|taken| (0..2).all(|axis| low[axis] < taken[1][axis] && taken[0][axis] < high[axis]))
        };
        let inside = |place: Point| [0, 1].map(|axis| place[axis].max(half[axis]).min(sides[axis] - half[axis]));
        let Some(middle) = shifts.iter().map(|shift| inside([at[0], at[1] + shift])).find(is_clear) else {
            return false;
        };
        self.canvas.text(
            &look.font,
            text,
            middle,
            Style::new(size, look.colors.text).aligned(0.5).on(look.colors.paper),
        );
        let [low, high] = corners(middle);
        self.taken.push([low.map(|at| at - berth), high.map(|at| at + berth)]);
        true
    }
}
