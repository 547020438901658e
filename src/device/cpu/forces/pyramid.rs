//! Convolves a grid with a sum of Gaussians, as separable filters on a pyramid of coarser grids.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use crate::device::{Blur, Grid, TAPS};

/// The B-spline's refinement filter.
const REFINE: [f32; 5] = [0.125, 0.5, 0.75, 0.5, 0.125];
const NODES_PER_TASK: usize = 16 << 10;

/// The levels' charges and potentials. They are kept so that an iteration allocates nothing.
#[derive(Default)]
pub struct Pyramid {
    charges: Vec<Vec<f32>>,
    potentials: [Vec<f32>; 2],
    scratch: [Vec<f32>; 2],
}

/// A filter along one axis.
#[derive(Clone, Copy)]
enum Filter<'a> {
    Down,
    Up,
    Blur(&'a Blur),
}

impl Pyramid {
    /// Returns room for so many copies of the finest level's charges. The first is the one that is convolved.
    pub(super) fn charges(&mut self, grid: &Grid, copies: usize) -> &mut [f32] {
        self.charges.resize(grid.levels.len().max(self.charges.len()), Vec::new());
        let [columns, rows, layers] = grid.levels[0];
        sized(&mut self.charges[0], [columns, rows, layers * copies])
    }

    /// Returns the finest level's potentials, from its charges.
    pub(super) fn convolve(&mut self, simd: Level, grid: &Grid) -> &[f32] {
        let Self { charges, potentials: [potential, coarser], scratch } = self;
        let mut apply = |filter, from: &[f32], from_level: usize, to: &mut Vec<f32>, to_level: usize, add| {
            filter_axes(simd, filter, from, to, [grid.levels[from_level], grid.levels[to_level]], add, scratch);
        };
        for level in 1..grid.levels.len() {
            let (finer, rest) = charges.split_at_mut(level);
            apply(Filter::Down, &finer[level - 1], level - 1, &mut rest[0], level, false);
        }
        for level in (0..grid.levels.len()).rev() {
            std::mem::swap(potential, coarser);
            apply(Filter::Blur(&grid.blurs[level + 1]), &charges[level], level, potential, level, false);
            if level + 1 < grid.levels.len() {
                apply(Filter::Up, coarser, level + 1, potential, level, true);
            }
        }
        apply(Filter::Blur(&grid.blurs[0]), &charges[0], 0, potential, 0, true);
        potential
    }
}

/// Returns the start of `buffer`, grown to hold a level.
fn sized(buffer: &mut Vec<f32>, shape: [usize; 3]) -> &mut [f32] {
    let nodes = shape.iter().product();
    buffer.resize(buffer.len().max(nodes), 0.0);
    &mut buffer[..nodes]
}

/// Filters a level of one `shape` along each axis in turn, and sets or adds to a level of the `target` shape.
fn filter_axes(
    simd: Level,
    filter: Filter,
    from: &[f32],
    to: &mut Vec<f32>,
    [mut shape, target]: [[usize; 3]; 2],
    add: bool,
    [current, next]: &mut [Vec<f32>; 2],
) {
    let axes = if target[2] == 1 { 2 } else { 3 };
    for turn in 0..axes {
        // The strided filters along x are the slow ones, so they run where the grid is smallest.
        let axis = if matches!(filter, Filter::Down) { axes - 1 - turn } else { turn };
        let (last, source_len) = (turn == axes - 1, shape[axis]);
        shape[axis] = target[axis];
        let source = if turn == 0 { from } else { &*current };
        let pass = Pass { filter, source, source_len, shape, axis, add: add && last };
        let lines_per_task = NODES_PER_TASK.div_ceil(shape[0]);
        let tasks = sized(if last { to } else { next }, shape).par_chunks_mut(lines_per_task * shape[0]).enumerate();
        tasks
            .for_each(|(task, lines)| dispatch!(simd, simd => filter_lines(simd, &pass, task * lines_per_task, lines)));
        std::mem::swap(current, next);
    }
}

struct Pass<'a> {
    filter: Filter<'a>,
    source: &'a [f32],
    /// The source's length along `axis`. Along the others it has the result's `shape`.
    source_len: usize,
    shape: [usize; 3],
    axis: usize,
    add: bool,
}

impl Pass<'_> {
    /// Calls `term(source node, weight)` for each term of the result's `node`.
    #[inline(always)]
    fn terms(&self, node: usize, mut term: impl FnMut(usize, f32)) {
        let mut within = |source: usize, weight| {
            if source < self.source_len {
                term(source, weight);
            }
        };
        match self.filter {
            Filter::Down => (0..5).for_each(|tap| within((2 * node + tap).wrapping_sub(4), REFINE[tap])),
            Filter::Up => (node % 2..5).step_by(2).for_each(|tap| within((node + 4 - tap) / 2, REFINE[tap])),
            Filter::Blur(blur) => {
                let weight = if self.axis == 0 { blur.weight } else { 1.0 };
                (0..TAPS).for_each(|tap| within((node + tap).wrapping_sub(TAPS / 2), weight * blur.taps[tap]));
            }
        }
    }
}

/// Computes whole lines along x, from line number `first` on.
#[simd]
fn filter_lines<S: Simd>(simd: S, pass: &Pass, first: usize, lines: &mut [f32]) {
    let [columns, rows, _] = pass.shape;
    let mut padded = Vec::new();
    for (line, out) in (first..).zip(lines.chunks_exact_mut(columns)) {
        let mut terms = [(&[][..], 0.0); TAPS];
        let mut count = 0;
        if pass.axis > 0 {
            let (row, layer) = (line % rows, line / rows);
            pass.terms(if pass.axis == 1 { row } else { layer }, |node, weight| {
                let source = if pass.axis == 1 { layer * pass.source_len + node } else { node * rows + row };
                terms[count] = (&pass.source[source * columns..][..columns], weight);
                count += 1;
            });
            combine(simd, &terms[..count], pass.add, out);
            continue;
        }
        padded.resize(pass.source_len + 2 * (TAPS / 2), 0.0);
        padded[TAPS / 2..][..pass.source_len]
            .copy_from_slice(&pass.source[line * pass.source_len..][..pass.source_len]);
        match pass.filter {
            Filter::Blur(blur) => {
                let terms: [_; TAPS] =
                    std::array::from_fn(|tap| (&padded[tap..][..columns], blur.weight * blur.taps[tap]));
                combine(simd, &terms, pass.add, out);
            }
            Filter::Down => {
                for (out, near) in out.iter_mut().zip(padded[TAPS / 2 - 4..].windows(5).step_by(2)) {
                    *out = REFINE[0] * (near[0] + near[4]) + REFINE[1] * (near[1] + near[3]) + REFINE[2] * near[2];
                }
            }
            Filter::Up => {
                for (pair, near) in out.chunks_mut(2).zip(padded[TAPS / 2..].windows(3)) {
                    let both = [REFINE[0] * (near[0] + near[2]) + REFINE[2] * near[1], REFINE[1] * (near[1] + near[2])];
                    pair.iter_mut().zip(both).for_each(|(out, value)| *out = value);
                }
            }
        }
    }
}

/// Sets or adds Σ weight × line.
#[inline(always)]
fn combine<S: Simd>(simd: S, terms: &[(&[f32], f32)], add: bool, out: &mut [f32]) {
    let Some(last) = out.len().checked_sub(16) else {
        for (at, out) in out.iter_mut().enumerate() {
            *out = terms.iter().fold(if add { *out } else { 0.0 }, |sum, (line, weight)| sum + line[at] * weight);
        }
        return;
    };
    // The last vector overlaps the one before it, so it is summed before that changes.
    let end = sum_at(simd, terms, add, out, last);
    for at in (0..last).step_by(16) {
        sum_at(simd, terms, add, out, at).store_slice(&mut out[at..][..16]);
    }
    end.store_slice(&mut out[last..]);
}

#[inline(always)]
fn sum_at<S: Simd>(simd: S, terms: &[(&[f32], f32)], add: bool, out: &[f32], at: usize) -> f32x16<S> {
    let mut sum = if add { f32x16::from_slice(simd, &out[at..at + 16]) } else { f32x16::splat(simd, 0.0) };
    for &(line, weight) in terms {
        sum = f32x16::from_slice(simd, &line[at..at + 16]).mul_add(weight, sum);
    }
    sum
}
