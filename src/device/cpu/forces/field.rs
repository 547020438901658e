//! The repulsion as the slope of a field: spread the points with cubic B-splines, convolve, and read back.
//!
//! For spreading, the points are cut into parts with a copy of the grid each, as many as the grid's size makes cheap.
//! Where threads outnumber the parts, each owns a slab of one copy and visits the points that touch it in their order.
//! So each node adds its charges in the same order, whatever the number of threads.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x4, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{PointsView, pyramid::Pyramid, view::POINTS_PER_TASK};
use crate::device::{
    DeviceMatrix, Grid,
    cpu::{
        Cpu,
        simd::{ROUNDER, axes},
    },
    host,
};

const MOST_PARTS: usize = 32;
/// The fewest points, or nodes, that are worth a task.
const LEAST_TASK: usize = 4096;

/// Sets each point's repulsion, and returns Z.
pub fn repel<const W: usize>(
    level: Level,
    grid: &Grid,
    view: PointsView,
    repulsions: &mut DeviceMatrix<Cpu>,
    pyramid: &mut Pyramid,
) -> f64 {
    let positions = view.positions.vectors::<W>();
    let nodes: usize = grid.levels[0].iter().product();
    let parts = 1 << (4 * positions.len() / nodes).min(positions.len() / LEAST_TASK).clamp(1, MOST_PARTS).ilog2();
    let (copies, layer) = (pyramid.charges(grid, parts), nodes / grid.levels[0][axes(W) - 1]);
    let mut tasks = Vec::new();
    for (part, mut copy) in copies.chunks_mut(nodes).enumerate() {
        let points = &positions[part * positions.len() / parts..(part + 1) * positions.len() / parts];
        let slabs = slabs(grid, points, rayon::current_num_threads().div_ceil(parts));
        tasks.extend(slabs.map(|layers| (points, host::take(&mut copy, layers.len() * layer), layers)));
    }
    tasks.into_par_iter().with_max_len(1).for_each(|(points, slab, layers)| {
        slab.fill(0.0);
        dispatch!(level, simd => spread(simd, grid, points, layers, slab));
    });
    let (charges, others) = copies.split_at_mut(nodes);
    charges.par_chunks_mut(LEAST_TASK).enumerate().for_each(|(task, charges)| {
        for copy in others.chunks(nodes) {
            charges.iter_mut().zip(&copy[task * LEAST_TASK..]).for_each(|(charge, other)| *charge += other);
        }
    });

    let potentials = pyramid.convolve(level, grid);
    let repulsions = repulsions.vectors_mut().par_chunks_mut(POINTS_PER_TASK);
    let sums = repulsions.zip(positions.par_chunks(POINTS_PER_TASK)).map(
        |(repulsions, positions)| dispatch!(level, simd => read_back(simd, grid, potentials, positions, repulsions)),
    );
    sums.collect::<Vec<f64>>().iter().sum::<f64>() - positions.len() as f64 * f64::from(grid.own_term)
}

/// Cuts the last axis into at most one range a thread, with about equal numbers of points.
fn slabs<const W: usize>(grid: &Grid, positions: &[[f32; W]], threads: usize) -> impl Iterator<Item = Range<usize>> {
    let (axis, threads) = (axes(W) - 1, threads.min(positions.len().div_ceil(LEAST_TASK)));
    let sample = positions.iter().step_by(positions.len().div_ceil(128 * threads)).take_while(|_| threads > 1);
    let mut layers: Vec<usize> = sample.map(|position| locate(grid, position[axis], axis).0 + 2).collect();
    layers.sort_unstable();
    let end = grid.levels[0][axis];
    let cut = move |slab: usize| if slab == 0 { 0 } else { *layers.get(slab * layers.len() / threads).unwrap_or(&end) };
    (0..threads).map(move |slab| cut(slab)..cut(slab + 1))
}

/// Returns the first of the four nodes that a coordinate touches, and how far it is past the second.
#[inline(always)]
fn locate(grid: &Grid, coordinate: f32, axis: usize) -> (usize, f32) {
    let scaled = (coordinate - grid.origin[axis]) * grid.cell.recip();
    let node = scaled.floor();
    // `as` would spend longer on saturating than this takes.
    (((node + ROUNDER).to_bits() - ROUNDER.to_bits() - 1) as usize, scaled - node)
}

/// Returns the cubic B-spline's four weights.
#[inline(always)]
fn spline<S: Simd>(simd: S, t: f32) -> f32x4<S> {
    let sixths = |values| f32x4::load_array(simd, values) * (1.0 / 6.0);
    let cubic = sixths([-1.0, 3.0, -3.0, 1.0]).mul_add(t, sixths([3.0, -6.0, 3.0, 0.0]));
    cubic.mul_add(t, sixths([-3.0, 0.0, 3.0, 0.0])).mul_add(t, sixths([1.0, 4.0, 1.0, 0.0]))
}

/// Returns the derivative of [`spline`].
#[inline(always)]
fn slope<S: Simd>(simd: S, t: f32) -> f32x4<S> {
    let load = |values| f32x4::load_array(simd, values);
    load([-0.5, 1.5, -1.5, 0.5]).mul_add(t, load([1.0, -2.0, 1.0, 0.0])).mul_add(t, load([-0.5, 0.0, 0.5, 0.0]))
}

#[simd]
fn spread<S: Simd, const W: usize>(
    simd: S,
    grid: &Grid,
    positions: &[[f32; W]],
    layers: Range<usize>,
    slab: &mut [f32],
) {
    let axis = axes(W) - 1;
    let edge = |layer: f32| grid.origin[axis] + layer * grid.cell;
    let (low, high) = (edge(layers.start as f32 - 2.5), edge(layers.end as f32 + 1.5));
    let axis_lanes: u64 = (0..16 / W).map(|point| 1 << (point * W + axis)).sum();

    // Picking a run's points first keeps the unpredictable test out of the loop that adds.
    let mut picked = [0; POINTS_PER_TASK + 1];
    for run in positions.chunks(POINTS_PER_TASK) {
        let mut count = 0;
        let (vectors, rest) = run.as_flattened().as_chunks::<16>();
        for (index, vector) in vectors.iter().enumerate() {
            let values = f32x16::load_array_ref(simd, vector);
            let inside = (values.simd_gt(low) & values.simd_lt(high)).to_bitmask() & axis_lanes;
            if inside != 0 {
                for point in 0..16 / W {
                    picked[count] = (index * 16 / W + point) as u16;
                    count += (inside >> (point * W + axis) & 1) as usize;
                }
            }
        }
        for point in
            picked[..count].iter().map(|&point| usize::from(point)).chain(run.len() - rest.len() / W..run.len())
        {
            deposit(simd, grid, &run[point], &layers, slab);
        }
    }
}

#[inline(always)]
fn deposit<S: Simd, const W: usize>(
    simd: S,
    grid: &Grid,
    position: &[f32; W],
    layers: &Range<usize>,
    slab: &mut [f32],
) {
    let [columns, rows, _] = grid.levels[0];
    let ((x, tx), (y, ty)) = (locate(grid, position[0], 0), locate(grid, position[1], 1));
    let (across, down) = (spline(simd, tx), spline(simd, ty).to_array());
    let mut add = |row: usize, weight: f32| {
        let nodes = &mut slab[row * columns + x..][..4];
        across.mul_add(weight, f32x4::from_slice(simd, nodes)).store_slice(nodes);
    };
    if W == 2 {
        for (row, weight) in (y..).zip(down).filter(|(row, _)| layers.contains(row)) {
            add(row - layers.start, weight);
        }
    } else {
        let (z, tz) = locate(grid, position[W - 2], 2);
        for (layer, depth) in (z..).zip(spline(simd, tz).to_array()).filter(|(layer, _)| layers.contains(layer)) {
            (y..).zip(down).for_each(|(row, weight)| add((layer - layers.start) * rows + row, weight * depth));
        }
    }
}

/// Sets each point's repulsion to −∇φ / 2, and returns Σ φ.
#[simd]
fn read_back<S: Simd, const W: usize>(
    simd: S,
    grid: &Grid,
    field: &[f32],
    positions: &[[f32; W]],
    repulsions: &mut [[f32; W]],
) -> f64 {
    let ([columns, rows, _], zero) = (grid.levels[0], f32x4::splat(simd, 0.0));
    let (mut total, factor) = (0.0, -0.5 / grid.cell);
    for (position, repulsion) in positions.iter().zip(repulsions) {
        let ((x, tx), (y, ty)) = (locate(grid, position[0], 0), locate(grid, position[1], 1));
        let (down, down_slope) = (spline(simd, ty).to_array(), slope(simd, ty).to_array());
        // This blends a layer's four rows by the spline and by its slope.
        let blend = |layer: usize| {
            let (mut value, mut by_y) = (zero, zero);
            for row in 0..4 {
                let nodes = f32x4::from_slice(simd, &field[(layer * rows + y + row) * columns + x..][..4]);
                (value, by_y) = (nodes.mul_add(down[row], value), nodes.mul_add(down_slope[row], by_y));
            }
            (value, by_y)
        };
        let across = spline(simd, tx);
        let (mut value, mut by_y) = (zero, zero);
        if W == 2 {
            (value, by_y) = blend(0);
        } else {
            let (z, tz) = locate(grid, position[W - 2], 2);
            let mut by_z = zero;
            for ((layer, weight), slope) in (z..).zip(spline(simd, tz).to_array()).zip(slope(simd, tz).to_array()) {
                let (flat, flat_by_y) = blend(layer);
                (value, by_y, by_z) =
                    (flat.mul_add(weight, value), flat_by_y.mul_add(weight, by_y), flat.mul_add(slope, by_z));
            }
            repulsion[W - 2] = factor * (by_z * across).reduce_sum();
        }
        repulsion[0] = factor * (value * slope(simd, tx)).reduce_sum();
        repulsion[1] = factor * (by_y * across).reduce_sum();
        total += f64::from((value * across).reduce_sum());
    }
    total
}
