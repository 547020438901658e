//! The density of the map around each point, as a multiple of the median over all points.

use rayon::prelude::*;

use super::palette::level;
use crate::{
    quantile::median,
    report::{
        rows::{SAMPLE_ROWS, sample},
        ticks::Tick,
        view::Plane,
    },
};

/// Each tick is twice the one before. The scale is the same for all maps, so that they can be compared.
const TICK_LABELS: [&str; 4] = ["¼×", "½×", "median", "2×"];
/// These are the base-2 logarithms of the scale's ends, relative to the median.
const LOG_LOW: f32 = -2.0;
const LOG_HIGH: f32 = 1.0;

pub fn ticks() -> Vec<Tick> {
    let tick =
        |(at, text): (usize, &&str)| Tick { at: at as f32 / (TICK_LABELS.len() - 1) as f32, text: (*text).into() };
    TICK_LABELS.iter().enumerate().map(tick).collect()
}

/// Returns each point's level on the scale. The points are counted in a grid, the counts are smoothed, and their
/// logarithms are interpolated bilinearly.
pub fn levels(plane: &Plane) -> Vec<u32> {
    let limits = plane.limits(&[]);
    // If the cells along a side grow as the cube root of the number of points, noise and blur both shrink as points are
    // added.
    let cells = (2.0 * (plane.rows() as f32).cbrt()).clamp(16.0, 512.0);
    // The grid has a margin on each side, into which the counts are smoothed.
    let side = cells as usize + 6;
    let scale = cells / limits.longer_side();
    let grid_position = |point: [f32; 2]| [0, 1].map(|axis| (point[axis] - limits.low[axis]) * scale + 2.0);

    let empty = || vec![0u32; side * side];
    let counts = plane.par_chunks().with_min_len(8).fold(empty, |mut counts, chunk| {
        for [x, y] in chunk.filter(|&point| limits.contains(point)).map(grid_position) {
            counts[(y + 0.5) as usize * side + (x + 0.5) as usize] += 1;
        }
        counts
    });
    let counts = counts.reduce(empty, |a, b| a.iter().zip(b).map(|(a, b)| a + b).collect());
    // This convolves with [1, 2, 1] along one axis.
    let smoothed = |grid: Vec<f32>, stride: usize| {
        let get = |at: usize| grid.get(at).copied().unwrap_or(0.0);
        Vec::from_iter((0..grid.len()).map(|at| get(at.wrapping_sub(stride)) + 2.0 * grid[at] + get(at + stride)))
    };
    let grid = smoothed(smoothed(counts.into_iter().map(|count| count as f32).collect(), 1), side);
    let grid = Vec::from_iter(grid.into_iter().map(|count| count.max(1.0).log2()));

    let log_density = |point: [f32; 2]| {
        if !limits.contains(point) {
            return 0.0;
        }
        let [x, y] = grid_position(point);
        let at = y as usize * side + x as usize;
        let [right, up] = [x, y].map(|position| position - position as usize as f32);
        let across = |at: usize| grid[at] + right * (grid[at + 1] - grid[at]);
        across(at) + up * (across(at + side) - across(at))
    };
    let typical = median(sample(SAMPLE_ROWS, plane.rows()).into_iter().map(|row| log_density(plane.point(row))));
    let low = typical.unwrap_or_default() + LOG_LOW;
    let points = (&plane.x[..], &plane.y[..]).into_par_iter();
    points.map(|(&x, &y)| level((log_density([x, y]) - low) / (LOG_HIGH - LOG_LOW))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_half_as_dense_lies_at_that_tick() {
        let lattice = |left: f32, columns: u32| {
            (0..columns * 400).map(move |at| [left + (at / 400) as f32 / columns as f32, (at % 400) as f32 / 400.0])
        };
        let levels = levels(&Plane::of(lattice(0.0, 400).chain(lattice(1.5, 200))));
        let mean = |first: usize| (0..60).map(|step| levels[first + 401 * step]).sum::<u32>() / 60;
        let tick_level = |text: &str| level(ticks().iter().find(|tick| tick.text == text).unwrap().at);
        assert!(mean(170 * 401).abs_diff(tick_level("median")) <= 5);
        assert!(mean(160_000 + 70 * 401).abs_diff(tick_level("½×")) <= 5);
    }
}
