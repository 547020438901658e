//! Where points lie on the plane of a picture, and which part of that plane to show.

use arrow_buffer::ScalarBuffer;
use rayon::prelude::*;

use super::{
    plot::{AxisColumns, take},
    rows::{ROWS_PER_CHUNK, SAMPLE_ROWS, sample},
};
use crate::quantile::quantiles;

const DEFAULT_ANGLE: CameraAngle = CameraAngle { azimuth: 30.0, elevation: 25.0 };
/// The bulk of a map is the rectangle that leaves out this share of the points at each end of each axis.
const TAIL_SHARE: f64 = 0.005;
/// A point is an outlier, and is left out of view, if it is farther from the bulk than this share of the bulk's longer
/// side.
const OUTLIER_DISTANCE: f32 = 0.5;
/// Points that all lie closer together than this count as one, because a scale that separated them would overflow.
const MIN_EXTENT: f32 = 1e-30;

/// This is the direction from which a 3D map is seen, in degrees.
#[derive(Clone, Copy, Debug)]
pub struct CameraAngle {
    pub azimuth: f32,
    pub elevation: f32,
}

/// The camera is orthographic, and its fields are unit vectors in the map's coordinates. From azimuth 0 and elevation 0
/// it sees x to the right and z up.
#[derive(Clone, Copy)]
pub struct Camera {
    pub right: [f32; 3],
    pub up: [f32; 3],
    towards_viewer: [f32; 3],
}

/// A plane holds a map's points as a camera sees them, in the map's units.
pub struct Plane {
    pub x: ScalarBuffer<f32>,
    pub y: ScalarBuffer<f32>,
    /// Only a 3D map has depths. They grow towards the viewer.
    pub depth: Option<ScalarBuffer<f32>>,
}

/// A viewport is a rectangle of the plane, including its edges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Viewport {
    pub low: [f32; 2],
    pub high: [f32; 2],
}

impl Camera {
    pub fn new(angle: Option<CameraAngle>) -> Self {
        let CameraAngle { azimuth, elevation } = angle.unwrap_or(DEFAULT_ANGLE);
        let (sin_a, cos_a) = azimuth.to_radians().sin_cos();
        let (sin_e, cos_e) = elevation.to_radians().sin_cos();
        Self {
            right: [cos_a, sin_a, 0.0],
            up: [-sin_a * sin_e, cos_a * sin_e, cos_e],
            towards_viewer: [sin_a * cos_e, -cos_a * cos_e, sin_e],
        }
    }

    /// Projects a 3D map onto the camera's plane. A 2D map is returned as it is.
    pub fn project(&self, axes: &AxisColumns) -> Plane {
        let [x, y, z] = &axes.0[..] else { return Plane { x: axes.0[0].clone(), y: axes.0[1].clone(), depth: None } };
        let along = |[a, b, c]: [f32; 3]| {
            let points = (&x[..], &y[..], &z[..]).into_par_iter();
            points.map(|(x, y, z)| a * x + b * y + c * z).collect::<Vec<_>>().into()
        };
        Plane { x: along(self.right), y: along(self.up), depth: Some(along(self.towards_viewer)) }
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

    /// Iterates in parallel over the points, in chunks of [`ROWS_PER_CHUNK`].
    pub fn par_chunks(&self) -> impl IndexedParallelIterator<Item = impl Iterator<Item = [f32; 2]>> {
        self.x
            .par_chunks(ROWS_PER_CHUNK)
            .zip(self.y.par_chunks(ROWS_PER_CHUNK))
            .map(|(x, y)| x.iter().zip(y).map(|(&x, &y)| [x, y]))
    }

    pub fn rows_within(&self, bounds: Viewport) -> Vec<u32> {
        (0..self.rows() as u32).into_par_iter().filter(|&row| bounds.contains(self.point(row))).collect()
    }

    /// Returns the viewport that holds the `wanted` rows and all others, except for outliers that would squeeze the
    /// rest into a corner.
    pub fn limits(&self, wanted: &[u32]) -> Viewport {
        let rows = sample(SAMPLE_ROWS, self.rows());
        // From 20 rows on, each tail holds at least one row, so that an outlier among a few dozen is not part of the
        // bulk.
        let tail = if rows.len() < 20 { 0.0 } else { TAIL_SHARE.max(1.0 / rows.len() as f64) };
        let ends = |axis: &[f32]| quantiles(rows.iter().map(|&row| axis[row as usize]), [tail, 1.0 - tail]);
        let [[left, right], [bottom, top]] = [&self.x, &self.y].map(|axis| ends(axis).unwrap_or_default());
        let bulk = Viewport { low: [left, bottom], high: [right, top] };
        let fence =
            bulk.grown(if bulk.longer_side() > 0.0 { OUTLIER_DISTANCE * bulk.longer_side() } else { f32::INFINITY });

        let near =
            self.par_chunks().map(|chunk| chunk.filter(|&point| fence.contains(point)).fold(bulk, Viewport::including));
        let near = near.reduce(|| bulk, |a, b| a.including(b.low).including(b.high));
        let limits = wanted.iter().map(|&row| self.point(row)).fold(near, Viewport::including);
        if limits.longer_side() > MIN_EXTENT {
            limits
        } else {
            limits.grown(1.0 + limits.low[0].abs() + limits.low[1].abs())
        }
    }
}

impl Viewport {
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

    fn including(self, point: [f32; 2]) -> Self {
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

    /// Returns a lattice of 10 by 10 points, followed by the `others`.
    fn lattice_and(others: &[[f32; 2]]) -> Plane {
        Plane::of((0..100).map(|at| [(at % 10) as f32, (at / 10) as f32]).chain(others.iter().copied()))
    }

    #[test]
    fn limits_keep_a_nearby_point_and_drop_an_outlier() {
        assert_eq!(lattice_and(&[[12.0, 3.0]]).limits(&[]), Viewport { low: [0.0, 0.0], high: [12.0, 9.0] });
        assert_eq!(lattice_and(&[[1e6, 3.0]]).limits(&[]), Viewport { low: [0.0, 0.0], high: [9.0, 9.0] });
        assert_eq!(lattice_and(&[[1e6, 3.0]]).limits(&[100]), Viewport { low: [0.0, 0.0], high: [1e6, 9.0] });
    }

    #[test]
    fn limits_of_coinciding_points_have_an_area() {
        let limits = Plane::of([[5e9, 2.0]; 30]).limits(&[]);
        assert!(limits.sides().iter().all(|&side| side > 0.0) && limits.contains([5e9, 2.0]));
    }

    #[test]
    fn the_camera_looks_along_each_axis_in_turn() {
        let point = AxisColumns([1.0, 2.0, 3.0].map(|value| vec![value].into()).into());
        let seen = |azimuth, elevation| {
            let plane = Camera::new(Some(CameraAngle { azimuth, elevation })).project(&point);
            [plane.x[0], plane.y[0], plane.depth.unwrap()[0]].map(f32::round)
        };
        assert_eq!(seen(0.0, 90.0), [1.0, 2.0, 3.0]);
        assert_eq!(seen(0.0, 0.0), [1.0, 3.0, -2.0]);
        assert_eq!(seen(90.0, 0.0), [2.0, 3.0, 1.0]);
    }
}
