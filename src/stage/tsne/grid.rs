//! Lays a pyramid of grids over the map, and writes the similarity q as a sum of Gaussians on its levels.

use std::collections::HashMap;

use crate::device::{Blur, Bounds, Grid, TAPS};

/// The usual spacing. Half as much gives the same maps, and a third more loses neighbours.
const CELL: f32 = 0.75;
/// Cells shrink, down to a quarter of the usual, while the map is under this many wide.
const LEAST_CELLS: f32 = 64.0;
/// Spacings go in steps of 2^(1/4), so that their fits can be kept.
const STEPS_PER_OCTAVE: i32 = 4;
/// A rough grid's spacing is at least this many steps above the usual, in 2D and in 3D.
const ROUGH_STEP: [i32; 2] = [4, 5];
/// A grid with no more nodes than this costs too little to be made rough.
const FEW_NODES: usize = 100_000;
/// The Gaussians' deviations, in cells of their level.
const NARROW: f64 = 0.75;
const WIDE: f64 = 1.5;

/// How closely a grid follows the repulsion between points that are near each other.
#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    /// This is enough to arrange the map, at a fraction of the cost.
    Rough,
    Fine,
}

/// Returns the most nodes that the finest level may have. A map that outgrows them gets larger cells.
fn most_nodes(points: usize, dimensions: usize) -> usize {
    match dimensions {
        2 => (3 * points).max(1 << 20),
        _ => (100 * points).clamp(1 << 21, 1 << 23).max(16 * points).min(1 << 26),
    }
}

/// Returns the most memory that a pyramid of grids takes.
pub fn grid_bytes(points: usize, dimensions: usize) -> usize {
    36 * most_nodes(points, dimensions)
}

pub struct GridPlanner {
    dimensions: usize,
    dof: f64,
    most_nodes: usize,
    /// The fitted grids are kept by their step of spacing and their number of levels.
    grids: HashMap<(i32, usize), Grid>,
}

impl GridPlanner {
    pub fn new(points: usize, dimensions: usize, dof: f64) -> Self {
        Self { dimensions, dof, most_nodes: most_nodes(points, dimensions), grids: HashMap::new() }
    }

    /// Returns a grid that covers the `bounds`. Its nodes lie `shift` cells past the multiples of their spacing, along
    /// each axis.
    pub fn grid(&mut self, bounds: &Bounds, shift: [f32; 3], precision: Precision) -> &Grid {
        let (dimensions, dof) = (self.dimensions, self.dof);
        let extents = [0, 1, 2].map(|axis| if axis < dimensions { bounds.extent(axis) } else { 0.0 });
        // A heavy tail comes with a narrow core.
        let spacing = |step: i32| CELL * dof.min(1.0).sqrt() as f32 * (step as f32 / STEPS_PER_OCTAVE as f32).exp2();
        // A spline reaches one node back and two on; the rest allows for the origin's rounding.
        let nodes = |step| {
            [0, 1, 2].map(|axis| if axis < dimensions { (extents[axis] / spacing(step)) as usize + 7 } else { 1 })
        };

        let (widest, mut step) = (extents.into_iter().fold(0.0, f32::max), 0);
        while step > -2 * STEPS_PER_OCTAVE && widest < LEAST_CELLS * spacing(step) {
            step -= 1;
        }
        let count = |step| nodes(step).into_iter().fold(1, usize::saturating_mul);
        while count(step) > self.most_nodes {
            step += 1;
        }
        if precision == Precision::Rough && count(step) > FEW_NODES {
            step = step.max(ROUGH_STEP[dimensions - 2]);
        }
        // The widest Gaussian spans the map, and q's own core however small the map is.
        let (cell, diameter) = (spacing(step), extents.iter().map(|extent| extent * extent).sum::<f32>().sqrt());
        let levels = (diameter.max(8.0) / (WIDE as f32 * cell)).log2().ceil().max(1.0) as usize + 1;

        let grid = self.grids.entry((step, levels)).or_insert_with(|| fit(cell, levels, dimensions, dof));
        grid.origin =
            [0, 1, 2].map(|axis| ((bounds.low[axis] / cell - shift[axis]).floor() + shift[axis] - 2.0) * cell);
        let coarser = |shape: &[usize; 3]| Some(shape.map(|nodes| if nodes == 1 { 1 } else { (nodes + 5) / 2 }));
        grid.levels = std::iter::successors(Some(nodes(step)), coarser).take(levels).collect();
        grid
    }
}

/// Returns a grid with its blurs, yet to be placed.
fn fit(cell: f32, levels: usize, dimensions: usize, dof: f64) -> Grid {
    let widths: Vec<f64> =
        std::iter::once(NARROW).chain((0..levels).map(|level| WIDE * f64::from(1 << level))).collect();
    let deviations: Vec<f64> = widths.iter().map(|width| width * f64::from(cell)).collect();
    let weights = gaussian_weights(&deviations, dof);
    let blur = |(index, weight): (usize, f64)| Blur {
        weight: weight as f32,
        taps: taps(if index == 0 { NARROW } else { WIDE }),
    };
    let blurs: Vec<Blur> = weights.into_iter().enumerate().map(blur).collect();

    // Spreading and reading back at the same place applies, on average, the B-spline of degree 7.
    let septic = [1.0, 120.0, 1191.0, 2416.0, 1191.0, 120.0, 1.0].map(|value: f32| value / 5040.0);
    let own = |blur: &Blur| septic.iter().zip(&blur.taps[TAPS / 2 - 3..]).map(|(a, b)| a * b).sum::<f32>();
    let own_term = blurs.iter().map(|blur| blur.weight * own(blur).powi(dimensions as i32)).sum();
    Grid { origin: [0.0; 3], cell, levels: Vec::new(), blurs, own_term }
}

/// Returns non-negative weights that make the Gaussians' sum match q and its slope, by least squares of the relative
/// error.
fn gaussian_weights(deviations: &[f64], dof: f64) -> Vec<f64> {
    let count = deviations.len();
    let (mut products, mut targets) = (vec![vec![0.0; count]; count], vec![0.0; count]);
    let radii = std::iter::successors(Some(deviations[0] / 2.0), |radius| Some(radius * 1.1));
    for radius in radii.take_while(|&radius| radius < deviations[count - 1]) {
        let u = 1.0 / (1.0 + radius * radius / dof);
        let values: Vec<f64> =
            deviations.iter().map(|sigma| (-0.5 * (radius / sigma).powi(2)).exp() / u.powf(dof)).collect();
        let slopes = values.iter().zip(deviations).map(|(value, sigma)| value / (2.0 * u * sigma * sigma)).collect();
        for equation in [slopes, values] {
            for (row, a) in equation.iter().enumerate() {
                targets[row] += a;
                products[row].iter_mut().zip(&equation).for_each(|(product, b)| *product += a * b);
            }
        }
    }
    // Coordinate descent on the normal equations. Gaussians an octave apart overlap little, so it converges quickly.
    let mut weights = vec![0.0; count];
    for index in (0..count).cycle().take(200 * count) {
        let fitted: f64 = products[index].iter().zip(&weights).map(|(product, weight)| product * weight).sum();
        weights[index] = (weights[index] + (targets[index] - fitted) / products[index][index]).max(0.0);
    }
    weights
}

/// Returns a sampled Gaussian with the smoothing of spreading and of reading back, [1 4 1] / 6 each, taken out.
fn taps(deviation: f64) -> [f32; TAPS] {
    // The inverse of [1 4 1] / 6 is √3 p^|n| with p = √3 − 2; this is that convolved with itself.
    let pole = 3f64.sqrt() - 2.0;
    let inverse = |n: i32| 3.0 * pole.powi(n.abs()) * (f64::from(n.abs()) + (1.0 + pole * pole) / (1.0 - pole * pole));
    let gaussian = |n: i32| (-0.5 * (f64::from(n) / deviation).powi(2)).exp();
    std::array::from_fn(|tap| {
        (-16..=16).map(|n| gaussian(n) * inverse(tap as i32 - TAPS as i32 / 2 - n)).sum::<f64>() as f32
    })
}
