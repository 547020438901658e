//! Where on a map to write each class's name.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::{
    pick, sample,
    view::{Plane, Viewport},
};
use crate::{input::MISSING, quantile::quantile};

/// The points consulted.
const POINTS: usize = 30_000;
/// The classes tried, largest first. Fewer than this many names fit on a map.
const CLASSES: usize = 150;
/// The points of a class that are tried as its place.
const CANDIDATES: usize = 200;
/// A name goes only where its class has this share of the points, or twice this share of all its own.
const PURITY: f32 = 0.3;
/// The side of the grid in which that share is taken, over three cells by three: about a name's width.
const SIDE: usize = 48;
/// Strangers presumed in any neighbourhood, so that a stray point by itself makes no cluster.
const STRANGERS: usize = 3;

/// A row at the heart of each class's main cluster within `bounds`, largest class first.
/// A class that is scattered among others has none. `within` is about how many points lie there.
pub fn places(plane: &Plane, codes: &[u32], bounds: Viewport, within: usize) -> Vec<u32> {
    let mut rows = sample(POINTS * plane.rows() / within.max(1), plane.rows());
    rows.retain(|&row| bounds.contains(plane.point(row)));
    let code = |row: u32| codes[row as usize];
    rows.sort_by_key(|&row| code(row));
    let mut classes: Vec<_> = rows.chunk_by(|&a, &b| code(a) == code(b)).collect();
    classes.retain(|class| code(class[0]) != MISSING);
    classes.sort_by_key(|class| (Reverse(class.len()), class[0]));
    classes.truncate(CLASSES);

    let side = (rows.len().isqrt() / 2).clamp(SIDE / 2, SIDE);
    let cell = |row: u32| {
        let along = |axis: usize| (plane.point(row)[axis] - bounds.low[axis]) / bounds.longer_side() * side as f32;
        [0, 1].map(|axis| 1 + along(axis) as usize)
    };
    let tally = |rows: &[u32]| {
        let mut grid = vec![[0; SIDE + 3]; SIDE + 3];
        rows.iter().map(|&row| cell(row)).for_each(|[x, y]| grid[y][x] += 1);
        move |[x, y]: [usize; 2]| grid[y - 1..=y + 1].iter().flat_map(|line| &line[x - 1..=x + 1]).sum::<usize>()
    };
    let everyone = tally(&rows);
    let place = |class: &&[u32]| {
        let alike = tally(class);
        let purity = |row| alike(cell(row)) as f32 / (everyone(cell(row)) + STRANGERS).min(2 * class.len()) as f32;
        let candidates = densities(plane, class).into_iter().map(|(row, density)| (row, density, purity(row)));
        let scores =
            candidates.filter(|&(.., purity)| purity >= PURITY).map(|(row, density, purity)| (row, density * purity));
        scores.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(row, _)| row)
    };
    classes.par_iter().filter_map(place).collect()
}

/// Some rows of a class, each with a kernel estimate of the class's density there.
fn densities(plane: &Plane, class: &[u32]) -> Vec<(u32, f32)> {
    let rows = pick(CANDIDATES, class);
    let from = |a: u32| rows.iter().map(move |&b| distance(plane.point(a), plane.point(b)));
    // So wide a kernel peaks in the middle of a cluster, and not at a clump on its rim.
    let width = quantile(rows.iter().step_by(8).flat_map(|&row| from(row)), 0.4).unwrap_or_default();
    rows.iter().map(|&row| (row, from(row).map(|distance| (width - distance).max(0.0)).sum())).collect()
}

/// Squared.
fn distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_class_is_named_on_its_larger_part_and_a_scattered_one_not_at_all() {
        // Class 1 lies at 0 and, less of it, at 100. Class 2 lies between. Class 3 is every tenth point.
        let patch =
            |left: f32, count: u32| (0..count).map(move |at| [left + (at % 21) as f32 / 4.0, (at / 21) as f32 / 4.0]);
        let plane = Plane::of(patch(0.0, 420).chain(patch(100.0, 210)).chain(patch(50.0, 420)));
        let codes = Vec::from_iter((0..1050).map(|row| if row % 10 == 0 { 3 } else { 1 + u32::from(row >= 630) }));
        let places = places(&plane, &codes, plane.limits(&[]), 1050);
        assert_eq!(Vec::from_iter(places.iter().map(|&row| codes[row as usize])), [1, 2]);
        assert!(distance(plane.point(places[0]), [2.5, 2.4]) < 2.0);
        assert!(distance(plane.point(places[1]), [52.5, 2.4]) < 2.0);
    }
}
