//! Where on a map to write each class's name.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::{
    rows::{sample, sample_from},
    view::{Plane, Viewport},
};
use crate::{input::MISSING, quantile::quantile};

/// The choice is based on a sample of about this many of the points in view.
const SAMPLED_POINTS: usize = 30_000;
/// Only this many of the largest classes are tried, which is more names than fit on a map.
const MAX_CLASSES: usize = 150;
/// This many of a class's points are tried as the position of its name.
const CANDIDATES: usize = 200;
/// A name goes only where its class has this share of the nearby points, or where twice this share of the class's own
/// points lie.
const MIN_PURITY: f32 = 0.3;
/// Points are counted in a grid of at most this many cells a side. The nearby points are those in a block of three
/// cells by three, which is about as wide as a name.
const MAX_GRID_SIDE: usize = 48;
/// This many points of other classes are presumed to be nearby, so that a lone stray point does not count as a pure
/// cluster.
const PSEUDOCOUNT: usize = 3;

/// Returns a row in the middle of each class's main cluster within `bounds`, with the largest class first. A class that
/// is scattered among others gets none. `in_view` is roughly the number of points within `bounds`.
pub fn rows_to_label(plane: &Plane, codes: &[u32], bounds: Viewport, in_view: usize) -> Vec<u32> {
    let mut rows = sample(SAMPLED_POINTS * plane.rows() / in_view.max(1), plane.rows());
    rows.retain(|&row| bounds.contains(plane.point(row)));
    let code = |row: u32| codes[row as usize];
    rows.sort_by_key(|&row| code(row));
    let mut classes: Vec<_> = rows.chunk_by(|&a, &b| code(a) == code(b)).collect();
    classes.retain(|class| code(class[0]) != MISSING);
    classes.sort_by_key(|class| (Reverse(class.len()), class[0]));
    classes.truncate(MAX_CLASSES);

    let side = (rows.len().isqrt() / 2).clamp(MAX_GRID_SIDE / 2, MAX_GRID_SIDE);
    // The grid has a border of empty cells, so that every block of three by three lies within it.
    let cell = |row: u32| {
        let along = |axis: usize| (plane.point(row)[axis] - bounds.low[axis]) / bounds.longer_side() * side as f32;
        [0, 1].map(|axis| 1 + along(axis) as usize)
    };
    // This counts some rows in the grid, and returns a function that sums the block around a cell.
    let block_counts = |rows: &[u32]| {
        let mut grid = vec![[0; MAX_GRID_SIDE + 3]; MAX_GRID_SIDE + 3];
        for &row in rows {
            let [x, y] = cell(row);
            grid[y][x] += 1;
        }
        move |[x, y]: [usize; 2]| grid[y - 1..=y + 1].iter().flat_map(|line| &line[x - 1..=x + 1]).sum::<usize>()
    };
    let all_near = block_counts(&rows);
    let best_row = |class: &&[u32]| {
        let own_near = block_counts(class);
        let purity = |row| own_near(cell(row)) as f32 / (all_near(cell(row)) + PSEUDOCOUNT).min(2 * class.len()) as f32;
        let candidates = densities(plane, class).into_iter().map(|(row, density)| (row, density, purity(row)));
        let scores = candidates
            .filter(|&(.., purity)| purity >= MIN_PURITY)
            .map(|(row, density, purity)| (row, density * purity));
        scores.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(row, _)| row)
    };
    classes.par_iter().filter_map(best_row).collect()
}

/// Returns a sample of a class's rows, each with an estimate of the class's density there. The kernel is
/// Epanechnikov's, `max(0, h² − d²)`, and its bandwidth `h` is the 40th percentile of the distances between the rows.
fn densities(plane: &Plane, class: &[u32]) -> Vec<(u32, f32)> {
    let rows = sample_from(CANDIDATES, class);
    let squared_distances = |a: u32| rows.iter().map(move |&b| squared_distance(plane.point(a), plane.point(b)));
    // With so wide a kernel, the estimate peaks in the middle of a cluster and not at a clump on its rim.
    let squared_bandwidth =
        quantile(rows.iter().step_by(8).flat_map(|&row| squared_distances(row)), 0.4).unwrap_or_default();
    rows.iter()
        .map(|&row| (row, squared_distances(row).map(|squared| (squared_bandwidth - squared).max(0.0)).sum()))
        .collect()
}

fn squared_distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_class_is_named_on_its_larger_part_and_a_scattered_one_not_at_all() {
        // Class 1 lies mostly at x = 0 and partly at x = 100. Class 2 lies between. Class 3 is every tenth point.
        let patch =
            |left: f32, count: u32| (0..count).map(move |at| [left + (at % 21) as f32 / 4.0, (at / 21) as f32 / 4.0]);
        let plane = Plane::of(patch(0.0, 420).chain(patch(100.0, 210)).chain(patch(50.0, 420)));
        let codes = Vec::from_iter((0..1050).map(|row| if row % 10 == 0 { 3 } else { 1 + u32::from(row >= 630) }));
        let rows = rows_to_label(&plane, &codes, plane.limits(&[]), 1050);
        assert_eq!(Vec::from_iter(rows.iter().map(|&row| codes[row as usize])), [1, 2]);
        assert!(squared_distance(plane.point(rows[0]), [2.5, 2.4]) < 2.0);
        assert!(squared_distance(plane.point(rows[1]), [52.5, 2.4]) < 2.0);
    }
}
