//! Where points lie on the plane of a picture, and which part of that plane to show.

use arrow_buffer::ScalarBuffer;
use rayon::prelude::*;

use super::{
    ESTIMATE, RUN,
    plot::{Axes, take},
    sample,
};
use crate::quantile::quantiles;

/// Azimuth and elevation.
const DEFAULT_ANGLE: [f32; 2] = [30.0, 25.0];
/// The share of points at each end of an axis that has no say in where the bulk ends.
const TAIL: f64 = 0.005;
/// A point farther from the bulk than this share of the bulk's longer side is left out of view.
const REACH: f32 = 0.5;
/// Points closer together than this count as one, since a scale that parted them would overflow.
const SPECK: f32 = 1e-30;

/// An orthographic camera. From azimuth 0 and elevation 0 it sees x to the right and z up.
#[derive(Clone, Copy)]
pub struct Camera {
    /// Unit vectors: right, up, and towards the viewer.
    pub basis: [[f32; 3]; 3],
}

/// Points as a camera sees them.
pub struct Plane {
    pub x: ScalarBuffer<f32>,
    pub y: ScalarBuffer<f32>,
    /// For a 3D map. It grows towards the viewer.
    pub depth: Option<ScalarBuffer<f32>>,
}

/// A rectangle of the plane, with its edges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Viewport {
    pub low: [f32; 2],
    pub high: [f32; 2],
}

impl Camera {
    pub fn new(angle: Option<[f32; 2]>) -> Self {
        let [(sin_a, cos_a), (sin_e, cos_e)] = angle.unwrap_or(DEFAULT_ANGLE).map(|angle| angle.to_radians().sin_cos());
        let towards = [sin_a * cos_e, -cos_a * cos_e, sin_e];
        Self { basis: [[cos_a, sin_a, 0.0], [-sin_a * sin_e, cos_a * sin_e, cos_e], towards] }
    }

    /// A 2D map is seen as it is.
    pub fn see(&self, axes: &Axes) -> Plane {
        let [x, y, z] = &axes.0[..] else { return Plane { x: axes.0[0].clone(), y: axes.0[1].clone(), depth: None } };
        let along = |[a, b, c]: [f32; 3]| {
            let points = (&x[..], &y[..], &z[..]).into_par_iter();
            points.map(|(x, y, z)| a * x + b * y + c * z).collect::<Vec<_>>().into()
        };
        let [x, y, depth] = self.basis.map(along);
        Plane { x, y, depth: Some(depth) }
    }
}

impl Plane {
    pub fn rows(&self) -> usize {
        self.x.len()
    }

    pub fn point(&self, row: u32) -> [f32; 2] {
        [self.x[row as usize], self.y[row as usize]]
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        let depth = self.depth.as_ref().map(|depth| take(depth, rows));
        Self { x: take(&self.x, rows), y: take(&self.y, rows), depth }
    }

    /// The points, a run to a core.
    pub fn runs(&self) -> impl IndexedParallelIterator<Item = impl Iterator<Item = [f32; 2]>> {
        self.x.par_chunks(RUN).zip(self.y.par_chunks(RUN)).map(|(x, y)| x.iter().zip(y).map(|(&x, &y)| [x, y]))
    }

    pub fn rows_within(&self, bounds: Viewport) -> Vec<u32> {
        (0..self.rows() as u32).into_par_iter().filter(|&row| bounds.contains(self.point(row))).collect()
    }

    /// Holds the `wanted` rows, and all others but those so far out that they would squeeze the rest into a corner.
    pub fn limits(&self, wanted: &[u32]) -> Viewport {
        let rows = sample(ESTIMATE, self.rows());
        // However short the tail, one wild row among a few dozen belongs to it.
        let tail = if rows.len() < 20 { 0.0 } else { TAIL.max(1.0 / rows.len() as f64) };
        let ends = |axis: &[f32]| quantiles(rows.iter().map(|&row| axis[row as usize]), [tail, 1.0 - tail]);
        let [[left, right], [bottom, top]] = [&self.x, &self.y].map(|axis| ends(axis).unwrap_or_default());
        let bulk = Viewport::of_box([left, bottom, right, top]);
        let fence = bulk.grown(if bulk.longer_side() > 0.0 { REACH * bulk.longer_side() } else { f32::INFINITY });

        let near = self.runs().map(|run| run.filter(|&point| fence.contains(point)).fold(bulk, Viewport::with));
        let near = near.reduce(|| bulk, |a, b| a.with(b.low).with(b.high));
        let limits = wanted.iter().map(|&row| self.point(row)).fold(near, Viewport::with);
        if limits.longer_side() > SPECK {
            limits
        } else {
            limits.grown(1.0 + limits.low[0].abs() + limits.low[1].abs())
        }
    }
}

impl Viewport {
    pub fn of_box([left, bottom, right, top]: [f32; 4]) -> Self {
        Self { low: [left, bottom], high: [right, top] }
    }

    pub fn sides(&self) -> [f32; 2] {
        [0, 1].map(|axis| self.high[axis] - self.low[axis])
    }

    pub fn longer_side(&self) -> f32 {
        let [width, height] = self.sides();
        width.max(height)
    }

    pub fn middle(&self) -> [f32; 2] {
        [0, 1].map(|axis| self.low[axis].midpoint(self.high[axis]))
    }

    pub fn contains(&self, [x, y]: [f32; 2]) -> bool {
        (self.low[0] <= x) & (x <= self.high[0]) & (self.low[1] <= y) & (y <= self.high[1])
    }

    pub fn grown(&self, margin: f32) -> Self {
        Self { low: self.low.map(|edge| edge - margin), high: self.high.map(|edge| edge + margin) }
    }

    fn with(self, point: [f32; 2]) -> Self {
        Self {
            low: [0, 1].map(|axis| self.low[axis].min(point[axis])),
            high: [0, 1].map(|axis| self.high[axis].max(point[axis])),
        }
    }
}

#[cfg(test)]
impl Plane {
    pub fn of(points: impl IntoIterator<Item = [f32; 2]>) -> Self {
        let (x, y): (Vec<_>, Vec<_>) = points.into_iter().map(|[x, y]| (x, y)).unzip();
        Self { x: x.into(), y: y.into(), depth: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lattice_and(others: &[[f32; 2]]) -> Plane {
        Plane::of((0..100).map(|at| [(at % 10) as f32, (at / 10) as f32]).chain(others.iter().copied()))
    }

    #[test]
    fn limits_keep_a_straggler_and_drop_a_wild_point() {
        assert_eq!(lattice_and(&[[12.0, 3.0]]).limits(&[]), Viewport::of_box([0.0, 0.0, 12.0, 9.0]));
        assert_eq!(lattice_and(&[[1e6, 3.0]]).limits(&[]), Viewport::of_box([0.0, 0.0, 9.0, 9.0]));
        assert_eq!(lattice_and(&[[1e6, 3.0]]).limits(&[100]), Viewport::of_box([0.0, 0.0, 1e6, 9.0]));
    }

    #[test]
    fn limits_of_coinciding_points_have_an_area() {
        let limits = Plane::of([[5e9, 2.0]; 30]).limits(&[]);
        assert!(limits.sides().iter().all(|&side| side > 0.0) && limits.contains([5e9, 2.0]));
    }

    #[test]
    fn the_camera_looks_along_each_axis_in_turn() {
        let point = Axes([1.0, 2.0, 3.0].map(|value| vec![value].into()).into());
        let seen = |angle| {
            let plane = Camera::new(Some(angle)).see(&point);
            [plane.x[0], plane.y[0], plane.depth.unwrap()[0]].map(f32::round)
        };
        assert_eq!(seen([0.0, 90.0]), [1.0, 2.0, 3.0]);
        assert_eq!(seen([0.0, 0.0]), [1.0, 3.0, -2.0]);
        assert_eq!(seen([90.0, 0.0]), [2.0, 3.0, 1.0]);
    }
}
