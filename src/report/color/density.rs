//! How crowded the map is around each point, as a multiple of what the median point has.

use rayon::prelude::*;

use super::level;
use crate::{
    quantile::median,
    report::{ESTIMATE, sample, ticks::Tick, view::Plane},
};

/// The scale's marks, an octave apart. It is the same for all maps, so that they can be compared.
const MARKS: [&str; 4] = ["¼×", "½×", "median", "2×"];
/// The base 2 logarithms of the scale's ends.
const OCTAVES: [f32; 2] = [-2.0, 1.0];

pub fn ticks() -> Vec<Tick> {
    let tick = |(at, text): (usize, &&str)| Tick { at: at as f32 / (MARKS.len() - 1) as f32, text: (*text).into() };
    MARKS.iter().enumerate().map(tick).collect()
}

/// Counts the points in a grid, smooths the counts, and interpolates between them.
pub fn levels(plane: &Plane) -> Vec<u32> {
    let limits = plane.limits(&[]);
    // Noise and blur both shrink as points are added when the cells' side goes as the cube root.
    let cells = (2.0 * (plane.rows() as f32).cbrt()).clamp(16.0, 512.0);
    let (side, scale) = (cells as usize + 6, cells / limits.longer_side());
    let place = |point: [f32; 2]| [0, 1].map(|axis| (point[axis] - limits.low[axis]) * scale + 2.0);

    let empty = || vec![0u32; side * side];
    let counts = plane.runs().with_min_len(8).fold(empty, |mut counts, run| {
        for [x, y] in run.filter(|&point| limits.contains(point)).map(place) {
            counts[(y + 0.5) as usize * side + (x + 0.5) as usize] += 1;
        }
        counts
    });
    let counts = counts.reduce(empty, |a, b| a.iter().zip(b).map(|(a, b)| a + b).collect());
    let smoothed = |grid: Vec<f32>, stride: usize| {
        let get = |at: usize| grid.get(at).copied().unwrap_or(0.0);
        Vec::from_iter((0..grid.len()).map(|at| get(at.wrapping_sub(stride)) + 2.0 * grid[at] + get(at + stride)))
    };
    let grid = smoothed(smoothed(counts.into_iter().map(|count| count as f32).collect(), 1), side);
    let grid = Vec::from_iter(grid.into_iter().map(|count| count.max(1.0).log2()));

    let octaves = |point: [f32; 2]| {
        if !limits.contains(point) {
            return 0.0;
        }
        let [x, y] = place(point);
        let (at, [right, up]) = (y as usize * side + x as usize, [x, y].map(|place| place - place as usize as f32));
        let across = |at: usize| grid[at] + right * (grid[at + 1] - grid[at]);
        across(at) + up * (across(at + side) - across(at))
    };
    let typical = median(sample(ESTIMATE, plane.rows()).into_iter().map(|row| octaves(plane.point(row))));
    let low = typical.unwrap_or_default() + OCTAVES[0];
    let points = (&plane.x[..], &plane.y[..]).into_par_iter();
    points.map(|(&x, &y)| level((octaves([x, y]) - low) / (OCTAVES[1] - OCTAVES[0]))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_half_as_crowded_lies_at_that_mark() {
        let lattice = |left: f32, columns: u32| {
            (0..columns * 400).map(move |at| [left + (at / 400) as f32 / columns as f32, (at % 400) as f32 / 400.0])
        };
        let levels = levels(&Plane::of(lattice(0.0, 400).chain(lattice(1.5, 200))));
        let mean = |first: usize| (0..60).map(|step| levels[first + 401 * step]).sum::<u32>() / 60;
        let marked = |text: &str| level(ticks().iter().find(|tick| tick.text == text).unwrap().at);
        assert!(mean(170 * 401).abs_diff(marked("median")) <= 5);
        assert!(mean(160_000 + 70 * 401).abs_diff(marked("½×")) <= 5);
    }
}
