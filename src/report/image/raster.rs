//! The rasterization of points by aggregation, as in datashader. A pixel's colour is the mean of its points' colours,
//! and its opacity grows with their number. No point therefore hides another, and the order of the rows does not show.
//!
//! Chunks of points are binned into horizontal bands of the image, and one core then sums each band within its cache.
//! The sums are taken in row order, so the pixels do not depend on the number of threads.

use std::array;

use rayon::prelude::*;

use super::{
    canvas::{Canvas, blend},
    transform::PixelTransform,
};
use crate::{
    input::MISSING,
    quantile::{quantile, quantiles},
    report::{
        color::{Rgb, SHADES, shade},
        rows::{ROWS_PER_CHUNK, SAMPLE_ROWS, sample},
        view::Plane,
    },
};

/// A band has this many lines of pixels. No dot's radius is greater, so a dot reaches only into the adjacent bands.
const BAND_LINES: usize = 32;
/// In a pixel of a 3D map the nearest point outweighs the farthest by 2 to this power.
const LOG2_DEPTH_WEIGHT: f32 = 20.0;

/// The mixer makes one colour of all the points in a pixel.
#[derive(Clone, Copy)]
pub struct ColorMixer<'a> {
    pub palette: &'a [Rgb; SHADES],
    /// If this is true, the shades are levels on a scale, which are averaged before they become a colour. Otherwise
    /// they are classes, whose colours are averaged.
    pub is_scale: bool,
}

/// This is a point in view, with `y` counted from the top of its band.
#[derive(Clone, Copy)]
struct BinnedPoint {
    x: u16,
    y: u8,
    shade: u8,
    /// This runs from 0 for the farthest points of a 3D map to 255 for the nearest. It is 0 in a 2D map.
    nearness: u8,
}

/// A pixel's sums are the three weighted sums of [`ColorMixer::terms`], the sum of the weights, and the number of
/// points. They are one array so that the inner loops can add and scale them all alike.
type Sums<T> = [T; 5];
/// The number of points has this index in [`Sums`].
const COUNT: usize = 4;

/// This is a pixel in which points lie.
struct OccupiedPixel {
    x: u16,
    y: u16,
    sums: Sums<f32>,
}

/// This is a pixel that dots cover, in whole or in part.
struct CoveredPixel {
    /// This is the pixel's index within its band.
    at: u32,
    color: Rgb,
    count: f32,
}

/// A raster holds the points in view, summed by pixel.
pub struct Raster<'a> {
    size: [usize; 2],
    mixer: ColorMixer<'a>,
    /// This lists the occupied pixels of each band.
    bands: Vec<Vec<OccupiedPixel>>,
    /// This is the number of points in view.
    pub points: usize,
}

impl ColorMixer<'_> {
    /// Returns what a point of this shade adds to its pixel's sums. For a class, that is its red, green and blue. For a
    /// scale, it is the level and 1, or zeros if the value is missing.
    fn terms(&self, shade: usize) -> [f64; 3] {
        if self.is_scale {
            [shade as f64, f64::from(shade as u32 != MISSING), 0.0]
        } else {
            self.palette[shade].map(f64::from)
        }
    }

    fn color(&self, sums: Sums<f32>) -> Rgb {
        if self.is_scale {
            let [levels, weight_with_values, ..] = sums;
            // If all values are missing, the mean is NaN, which casts to 0, the shade of missing values.
            self.palette[usize::from((levels / weight_with_values + 0.5) as u8)]
        } else {
            let [red, green, blue, weight, _] = sums;
            [red, green, blue].map(|sum| (sum / weight + 0.5) as u8)
        }
    }
}

impl<'a> Raster<'a> {
    pub fn new(plane: &Plane, codes: &[u32], transform: &PixelTransform, mixer: ColorMixer<'a>) -> Self {
        let size @ [width, height] = transform.size.map(|side| side as usize);
        let chunks = bin_by_band(plane, codes, transform);
        let terms: [_; SHADES] = array::from_fn(|shade| mixer.terms(shade));
        let weights: [_; 256] =
            array::from_fn(|nearness| f64::from(nearness as f32 / 255.0 * LOG2_DEPTH_WEIGHT).exp2());

        let sum = |cells: &mut Vec<Sums<f64>>, band: usize| {
            // `resize` writes the zeros, whereas untouched pages from `vec!` would fault twice, on the first read and
            // on the first write. The cells are zeroed again as they are taken, so the next band can reuse them.
            cells.resize(BAND_LINES * width, [0.0; 5]);
            for point in chunks.iter().flat_map(|chunk| &chunk[band]) {
                let [a, b, c] = terms[usize::from(point.shade)];
                let weight = weights[usize::from(point.nearness)];
                let cell = &mut cells[usize::from(point.y) * width + usize::from(point.x)];
                add(cell, [a * weight, b * weight, c * weight, weight, 1.0]);
            }
            let filled = cells.iter_mut().enumerate().filter(|(_, cell)| cell[COUNT] > 0.0);
            let take = |(at, cell): (usize, &mut Sums<f64>)| OccupiedPixel {
                x: (at % width) as u16,
                y: (band * BAND_LINES + at / width) as u16,
                sums: std::mem::take(cell).map(|sum| sum as f32),
            };
            filled.map(take).collect()
        };
        let bands = (0..height.div_ceil(BAND_LINES)).into_par_iter().map_init(Vec::new, sum).collect();
        Self { size, mixer, bands, points: chunks.iter().flatten().map(Vec::len).sum() }
    }

    /// Returns a diameter at which the dots cover a fair part of the panel. It shrinks as the cube root of the number
    /// of points, down to one pixel.
    pub fn fitting_diameter(&self) -> f32 {
        let side = ((self.size[0] * self.size[1]) as f32).sqrt();
        (side * 0.112 * (self.points.max(1) as f32).powf(-0.33)).clamp(1.0, (side / 80.0).clamp(1.0, BAND_LINES as f32))
    }

    /// Paints the points on the canvas as dots. `strength` scales their opacity.
    pub fn paint(&self, canvas: &mut Canvas, diameter: f32, strength: f32) {
        let dot = Dot::new(diameter);
        let spread = |cells: &mut _, band| self.spread(band, &dot, cells);
        let bands: Vec<_> = (0..self.bands.len()).into_par_iter().map_init(Vec::new, spread).collect();
        // A pixel is opaque from the 90th percentile of the counts on, which is estimated from every seventh pixel.
        let counts = bands.iter().flat_map(|band| band.iter().step_by(7).map(|pixel| pixel.count));
        let opacity = Opacity::new(quantile(counts.filter(|&count| count >= 1.0), 0.9).unwrap_or(1.0));

        canvas.pixels.par_chunks_mut(BAND_LINES * self.size[0]).zip(bands).for_each(|(pixels, band)| {
            for CoveredPixel { at, color, count } in band {
                blend(&mut pixels[at as usize], color, strength * opacity.of(count));
            }
        });
    }

    /// Spreads each point into a dot, and returns the pixels of one band that the dots cover. `cells` is scratch space.
    fn spread(&self, band: usize, dot: &Dot, cells: &mut Vec<Sums<f32>>) -> Vec<CoveredPixel> {
        let width = self.size[0];
        let top = band * BAND_LINES;
        let reach = dot.reach;
        cells.clear();
        cells.resize(BAND_LINES * width, [0.0; 5]);
        let near = &self.bands[band.saturating_sub(1)..self.bands.len().min(band + 2)];
        for &OccupiedPixel { x, y, sums } in near.iter().flatten() {
            let (x, y) = (usize::from(x), usize::from(y));
            for line in y.saturating_sub(reach).max(top)..(y + reach + 1).min(top + BAND_LINES) {
                let coverage = &dot.coverage[(line + reach - y) * (2 * reach + 1)..];
                for column in x.saturating_sub(reach)..(x + reach + 1).min(width) {
                    add(&mut cells[(line - top) * width + column], sums.map(|sum| sum * coverage[column + reach - x]));
                }
            }
        }
        let lines = BAND_LINES.min(self.size[1] - top);
        let covered = (0..).zip(&cells[..lines * width]).filter(|(_, sums)| sums[COUNT] > 0.0);
        covered.map(|(at, &sums)| CoveredPixel { at, color: self.mixer.color(sums), count: sums[COUNT] }).collect()
    }
}

/// Bins the points in view by band. The result is indexed by the chunk of rows and then by the band.
fn bin_by_band(plane: &Plane, codes: &[u32], transform: &PixelTransform) -> Vec<Vec<Vec<BinnedPoint>>> {
    let [width, height] = transform.size.map(|side| side as f32);
    // Nearness is linear in depth, between the 0.1th and the 99.9th percentiles.
    let depths = plane.depth.as_ref().and_then(|depth| {
        let sampled = sample(SAMPLE_ROWS, depth.len()).into_iter().map(|row| depth[row as usize]);
        quantiles(sampled, [0.001, 0.999]).map(|[far, near]| (depth, far, 255.0 / (near - far)))
    });
    let bands = plane.par_chunks().zip(codes.par_chunks(ROWS_PER_CHUNK)).enumerate().map(|(chunk, (points, codes))| {
        let mut bands = vec![vec![]; (transform.size[1] as usize).div_ceil(BAND_LINES)];
        for (at, ([x, y], &code)) in points.map(|point| transform.pixel_of(point)).zip(codes).enumerate() {
            if (0.0..width).contains(&x) && (0.0..height).contains(&y) {
                let nearness =
                    depths.map_or(0, |(depth, far, scale)| ((depth[chunk * ROWS_PER_CHUNK + at] - far) * scale) as u8);
                let y = y as u32 as usize;
                bands[y / BAND_LINES].push(BinnedPoint {
                    x: x as u16,
                    y: (y % BAND_LINES) as u8,
                    shade: shade(code),
                    nearness,
                });
            }
        }
        bands
    });
    bands.collect()
}

fn add<T: std::ops::AddAssign>(sums: &mut Sums<T>, more: Sums<T>) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

/// A dot is a square kernel around the pixel of its point.
struct Dot {
    /// The kernel extends this many pixels from its middle in each direction.
    reach: usize,
    /// This holds the share of each pixel that the dot covers, line by line.
    coverage: Vec<f32>,
}

impl Dot {
    fn new(diameter: f32) -> Self {
        let reach = (diameter / 2.0 - 0.5).ceil() as usize;
        let offsets = || (0..=2 * reach).map(|at| at as f32 - reach as f32);
        let coverage =
            offsets().flat_map(|y| offsets().map(move |x| (diameter / 2.0 + 0.5 - x.hypot(y)).clamp(0.0, 1.0)));
        Self { reach, coverage: coverage.collect() }
    }
}

/// A pixel's opacity rises with the logarithm of its count, from a floor at which a lone point still shows.
struct Opacity {
    floor: f32,
    slope: f32,
}

impl Opacity {
    /// Returns the curve that makes a pixel opaque from a count of `full` on.
    fn new(full: f32) -> Self {
        let full = full.max(2.0);
        let floor = full.powf(-0.42).max(0.2);
        Self { floor, slope: (1.0 - floor) / full.ln() }
    }

    /// Returns the opacity for a count. Below a count of 1, which occurs at a dot's rim, it falls linearly to 0.
    fn of(&self, count: f32) -> f32 {
        if count <= 1.0 { count * self.floor } else { (self.floor + self.slope * count.ln()).min(1.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::view::Viewport;

    /// Draws on a panel of 100 by 100 pixels, and returns a function that gives a pixel by its map coordinates. Shade 1
    /// is red, and any other shade has its number as its green.
    fn draw(plane: &Plane, codes: &[u32], is_scale: bool, diameter: f32) -> impl Fn(usize, usize) -> Rgb + use<> {
        let palette = array::from_fn(|shade| if shade == 1 { [200, 0, 0] } else { [0, shade as u8, 0] });
        let transform = PixelTransform::fit(Viewport { low: [0.0, 0.0], high: [100.0, 100.0] }, [100, 100]);
        let mut canvas = Canvas::new(transform.size, [0; 3]);
        Raster::new(plane, codes, &transform, ColorMixer { palette: &palette, is_scale }).paint(
            &mut canvas,
            diameter,
            1.0,
        );
        move |x, y| canvas.pixels[(99 - y) * 100 + x]
    }

    #[test]
    fn a_pixel_mixes_classes_and_averages_numbers() {
        let plane = Plane::of([[10.5, 20.5]; 4]);
        assert_eq!(draw(&plane, &[1, 1, 1, 200], false, 1.0)(10, 20), [150, 50, 0]);
        assert_eq!(draw(&plane, &[1, MISSING, 101, 201], true, 1.0)(10, 20), [0, 101, 0]);
    }

    #[test]
    fn a_lone_point_shows_beside_crowded_pixels() {
        let crowd = (0..300_000).map(|at| [(at % 50) as f32 + 0.5, 70.5]);
        let pixel = draw(&Plane::of(crowd.chain([[90.5, 5.5]])), &vec![1; 300_001], false, 1.0);
        assert_eq!([pixel(7, 70), pixel(90, 5), pixel(91, 5)], [[200, 0, 0], [40, 0, 0], [0, 0, 0]]);
    }

    #[test]
    fn a_dot_is_round_across_bands_and_cut_at_the_edge() {
        let pixel = draw(&Plane::of([[50.5, 67.5], [0.5, 0.5], [150.0, 50.0]]), &[1; 3], false, 11.0);
        let reds = |left: usize| {
            (left..left + 20).flat_map(|x| (0..100).map(move |y| (x, y))).map(|(x, y)| f32::from(pixel(x, y)[0]))
        };
        let area = reds(40).sum::<f32>() / f32::from(pixel(50, 67)[0]);
        assert!((area - std::f32::consts::PI * 5.5 * 5.5).abs() < 2.0, "{area}");
        assert_eq!(pixel(50, 72), pixel(50, 62));
        assert_eq!((pixel(3, 0), reds(80).sum::<f32>()), (pixel(50, 67), 0.0));
    }

    #[test]
    fn the_nearer_of_two_points_gives_the_colour() {
        let plane = Plane { depth: Some(vec![5.0, -5.0].into()), ..Plane::of([[10.5, 20.5]; 2]) };
        assert_eq!(draw(&plane, &[1, 200], false, 1.0)(10, 20), [200, 0, 0]);
        assert_eq!(draw(&plane, &[200, 1], false, 1.0)(10, 20), [0, 200, 0]);
    }
}
