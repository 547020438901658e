//! The transform from a plane to the pixels of a panel.

use super::canvas::Point;
use crate::report::view::Viewport;

/// This maps a plane's coordinates to a panel's pixels, with the same scale on both axes.
#[derive(Clone, Copy)]
pub struct PixelTransform {
    pub size: [u32; 2],
    /// One unit of the map spans this many pixels.
    scale: f32,
    middle: [f32; 2],
}

impl PixelTransform {
    /// Returns the transform with the largest scale that shows all of `bounds`, centered in a panel of this `size`.
    pub fn fit(bounds: Viewport, size: [u32; 2]) -> Self {
        let [width, height] = bounds.sides();
        Self { size, scale: (size[0] as f32 / width).min(size[1] as f32 / height), middle: bounds.middle() }
    }

    pub fn pixel_of(&self, [x, y]: [f32; 2]) -> Point {
        let [width, height] = self.size.map(|side| side as f32);
        [width / 2.0 + (x - self.middle[0]) * self.scale, height / 2.0 - (y - self.middle[1]) * self.scale]
    }

    /// Returns the part of the plane that the panel shows.
    pub fn bounds(&self) -> Viewport {
        let edges = |sign: f32| [0, 1].map(|axis| self.middle[axis] + sign * self.size[axis] as f32 / 2.0 / self.scale);
        Viewport { low: edges(-1.0), high: edges(1.0) }
    }
}
