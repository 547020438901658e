//! Points to pixels, by aggregation: a pixel's colour is the mean of its points' and its opacity
//! follows their number. So no point hides another, and the order of the rows does not show.
//!
//! Runs of points are dealt into bands of the image, and each band is then summed by one core
//! within its cache. Sums are taken in row order, so the pixels do not depend on the threads.

use std::array;

use rayon::prelude::*;

use super::canvas::{Canvas, Point, blend};
use crate::{
    input::MISSING,
    quantile::{quantile, quantiles},
    report::{
        ESTIMATE, RUN,
        color::{Rgb, SHADES, shade},
        sample,
        view::{Plane, Viewport},
    },
};

/// The lines in a band. No dot's radius is greater.
const BAND: usize = 32;
/// In a pixel of a 3D map the nearest point outweighs the farthest by 2 to this power.
const DEPTH_OCTAVES: f32 = 20.0;

/// The pixels of a panel, laid over the plane with one scale for both axes.
#[derive(Clone, Copy)]
pub struct Window {
    pub size: [u32; 2],
    /// Pixels to a unit of the map.
    pub scale: f32,
    middle: [f32; 2],
}

impl Window {
    /// As close as shows all of `bounds`.
    pub fn onto(bounds: Viewport, size: [u32; 2]) -> Self {
        let [width, height] = bounds.sides();
        Self { size, scale: (size[0] as f32 / width).min(size[1] as f32 / height), middle: bounds.middle() }
    }

    pub fn pixel(&self, [x, y]: [f32; 2]) -> Point {
        let [width, height] = self.size.map(|side| side as f32);
        [width / 2.0 + (x - self.middle[0]) * self.scale, height / 2.0 - (y - self.middle[1]) * self.scale]
    }

    pub fn bounds(&self) -> Viewport {
        let edges = |sign: f32| [0, 1].map(|axis| self.middle[axis] + sign * self.size[axis] as f32 / 2.0 / self.scale);
        Viewport { low: edges(-1.0), high: edges(1.0) }
    }
}

/// How the points of a pixel make its colour.
#[derive(Clone, Copy)]
pub struct Ink<'a> {
    pub palette: &'a [Rgb; SHADES],
    /// Whether shades are levels, which are averaged before they become a colour.
    pub is_scale: bool,
}

/// A point within its band.
#[derive(Clone, Copy)]
struct Hit {
    x: u16,
    y: u8,
    shade: u8,
    nearness: u8,
}

/// Three weighted sums of [`Ink::terms`], the sum of the weights, and the number of points.
type Sums<T> = [T; 5];

/// A pixel that dots cover.
struct Inked {
    /// Its place in its band.
    at: u32,
    color: Rgb,
    count: f32,
}

/// The points in view, counted by pixel.
pub struct Raster<'a> {
    size: [usize; 2],
    ink: Ink<'a>,
    /// For each band, the pixels that hold points: x, y and sums.
    bands: Vec<Vec<(u16, u16, Sums<f32>)>>,
    pub points: usize,
}

impl Ink<'_> {
    fn terms(&self, shade: usize) -> [f64; 3] {
        match self.is_scale {
            true => [shade as f64, f64::from(shade as u32 != MISSING), 0.0],
            false => self.palette[shade].map(f64::from),
        }
    }

    fn color(&self, [a, b, c, weight, _]: Sums<f32>) -> Rgb {
        match self.is_scale {
            // Where all values are missing this is NaN, which casts to their shade.
            true => self.palette[usize::from((a / b + 0.5) as u8)],
            false => [a, b, c].map(|sum| (sum / weight + 0.5) as u8),
        }
    }
}

impl<'a> Raster<'a> {
    pub fn new(plane: &Plane, codes: &[u32], window: &Window, ink: Ink<'a>) -> Self {
        let size @ [width, height] = window.size.map(|side| side as usize);
        let runs = deal(plane, codes, window);
        let terms: [_; SHADES] = array::from_fn(|shade| ink.terms(shade));
        let weights: [_; 256] = array::from_fn(|nearness| f64::from(nearness as f32 / 255.0 * DEPTH_OCTAVES).exp2());

        let sum = |cells: &mut Vec<Sums<f64>>, band: usize| {
            // Memory that is read before it is first written is faulted in twice.
            cells.resize(BAND * width, [0.0; 5]);
            for hit in runs.iter().flat_map(|run| &run[band]) {
                let ([a, b, c], weight) = (terms[usize::from(hit.shade)], weights[usize::from(hit.nearness)]);
                let cell = &mut cells[usize::from(hit.y) * width + usize::from(hit.x)];
                add(cell, [a * weight, b * weight, c * weight, weight, 1.0]);
            }
            let filled = cells.iter_mut().enumerate().filter(|(_, cell)| cell[4] > 0.0);
            let take = |(at, cell): (usize, &mut Sums<f64>)| {
                ((at % width) as u16, (band * BAND + at / width) as u16, std::mem::take(cell).map(|sum| sum as f32))
            };
            filled.map(take).collect()
        };
        let bands = (0..height.div_ceil(BAND)).into_par_iter().map_init(Vec::new, sum).collect();
        Self { size, ink, bands, points: runs.iter().flatten().map(Vec::len).sum() }
    }

    /// A diameter at which the dots cover a fair part of the panel, however many they are.
    pub fn fitting_diameter(&self) -> f32 {
        let side = ((self.size[0] * self.size[1]) as f32).sqrt();
        (side * 0.112 * (self.points.max(1) as f32).powf(-0.33)).clamp(1.0, (side / 80.0).clamp(1.0, BAND as f32))
    }

    /// Lays the points over the canvas as dots. `strength` scales their opacity.
    pub fn paint(&self, canvas: &mut Canvas, diameter: f32, strength: f32) {
        let dot = Dot::new(diameter);
        let spread = |cells: &mut _, band| self.spread(band, &dot, cells);
        let bands: Vec<_> = (0..self.bands.len()).into_par_iter().map_init(Vec::new, spread).collect();
        let counts = bands.iter().flat_map(|band| band.iter().step_by(7).map(|inked| inked.count));
        let opacity = Opacity::new(quantile(counts.filter(|&count| count >= 1.0), 0.9).unwrap_or(1.0));

        canvas.pixels.par_chunks_mut(BAND * self.size[0]).zip(bands).for_each(|(pixels, band)| {
            for Inked { at, color, count } in band {
                blend(&mut pixels[at as usize], color, strength * opacity.of(count));
            }
        });
    }

    /// The pixels of a band that are covered once each point has grown to a dot. `cells` is scratch space.
    fn spread(&self, band: usize, dot: &Dot, cells: &mut Vec<Sums<f32>>) -> Vec<Inked> {
        let (width, top, reach) = (self.size[0], band * BAND, dot.reach);
        cells.clear();
        cells.resize(BAND * width, [0.0; 5]);
        let near = &self.bands[band.saturating_sub(1)..self.bands.len().min(band + 2)];
        for &(x, y, sums) in near.iter().flatten() {
            let (x, y) = (usize::from(x), usize::from(y));
            for line in y.saturating_sub(reach).max(top)..(y + reach + 1).min(top + BAND) {
                let cover = &dot.cover[(line + reach - y) * (2 * reach + 1)..];
                for column in x.saturating_sub(reach)..(x + reach + 1).min(width) {
                    add(&mut cells[(line - top) * width + column], sums.map(|sum| sum * cover[column + reach - x]));
                }
            }
        }
        let lines = BAND.min(self.size[1] - top);
        let covered = (0..).zip(&cells[..lines * width]).filter(|(_, sums)| sums[4] > 0.0);
        covered.map(|(at, &sums)| Inked { at, color: self.ink.color(sums), count: sums[4] }).collect()
    }
}

/// For each run of points, those in each band.
fn deal(plane: &Plane, codes: &[u32], window: &Window) -> Vec<Vec<Vec<Hit>>> {
    let [width, height] = window.size.map(|side| side as f32);
    let depths = plane.depth.as_ref().and_then(|depth| {
        let some = sample(ESTIMATE, depth.len()).into_iter().map(|row| depth[row as usize]);
        quantiles(some, [0.001, 0.999]).map(|[far, near]| (depth, far, 255.0 / (near - far)))
    });
    let bands = plane.runs().zip(codes.par_chunks(RUN)).enumerate().map(|(run, (points, codes))| {
        let mut bands = vec![vec![]; (window.size[1] as usize).div_ceil(BAND)];
        for (at, ([x, y], &code)) in points.map(|point| window.pixel(point)).zip(codes).enumerate() {
            if (0.0..width).contains(&x) && (0.0..height).contains(&y) {
                let nearness = depths.map_or(0, |(depth, far, scale)| ((depth[run * RUN + at] - far) * scale) as u8);
                let y = y as u32 as usize;
                bands[y / BAND].push(Hit { x: x as u16, y: (y % BAND) as u8, shade: shade(code), nearness });
            }
        }
        bands
    });
    bands.collect()
}

fn add<T: std::ops::AddAssign>(sums: &mut Sums<T>, more: Sums<T>) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

/// How much of each pixel around its own a dot covers.
struct Dot {
    reach: usize,
    cover: Vec<f32>,
}

impl Dot {
    fn new(diameter: f32) -> Self {
        let reach = (diameter / 2.0 - 0.5).ceil() as usize;
        let offsets = || (0..=2 * reach).map(|at| at as f32 - reach as f32);
        let cover = offsets().flat_map(|y| offsets().map(move |x| (diameter / 2.0 + 0.5 - x.hypot(y)).clamp(0.0, 1.0)));
        Self { reach, cover: cover.collect() }
    }
}

/// Rises with the logarithm of a pixel's count, from a floor at which a lone point still shows.
struct Opacity {
    floor: f32,
    slope: f32,
}

impl Opacity {
    /// `full` is the count from which a pixel is opaque.
    fn new(full: f32) -> Self {
        let full = full.max(2.0);
        let floor = full.powf(-0.42).max(0.2);
        Self { floor, slope: (1.0 - floor) / full.ln() }
    }

    /// A count under 1 is the rim of a dot.
    fn of(&self, count: f32) -> f32 {
        if count <= 1.0 { count * self.floor } else { (self.floor + self.slope * count.ln()).min(1.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Shade 1 is red, and any other is as green as its number.
    fn draw(plane: &Plane, codes: &[u32], is_scale: bool, diameter: f32) -> impl Fn(usize, usize) -> Rgb + use<> {
        let palette = array::from_fn(|shade| if shade == 1 { [200, 0, 0] } else { [0, shade as u8, 0] });
        let window = Window::onto(Viewport::of_box([0.0, 0.0, 100.0, 100.0]), [100, 100]);
        let mut canvas = Canvas::new(window.size, [0; 3]);
        Raster::new(plane, codes, &window, Ink { palette: &palette, is_scale }).paint(&mut canvas, diameter, 1.0);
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
        let inked = |left: usize| {
            (left..left + 20).flat_map(|x| (0..100).map(move |y| (x, y))).map(|(x, y)| f32::from(pixel(x, y)[0]))
        };
        let area = inked(40).sum::<f32>() / f32::from(pixel(50, 67)[0]);
        assert!((area - std::f32::consts::PI * 5.5 * 5.5).abs() < 2.0, "{area}");
        assert_eq!(pixel(50, 72), pixel(50, 62));
        assert_eq!((pixel(3, 0), inked(80).sum::<f32>()), (pixel(50, 67), 0.0));
    }

    #[test]
    fn the_nearer_of_two_points_gives_the_colour() {
        let plane = Plane { depth: Some(vec![5.0, -5.0].into()), ..Plane::of([[10.5, 20.5]; 2]) };
        assert_eq!(draw(&plane, &[1, 200], false, 1.0)(10, 20), [200, 0, 0]);
        assert_eq!(draw(&plane, &[200, 1], false, 1.0)(10, 20), [0, 200, 0]);
    }
}
