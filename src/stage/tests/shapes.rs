//! The shape of a map: gaps where the data has them, and nowhere else.

use super::{maps::kept_neighbors, *};
use crate::quantile::{median, quantile};

on_each_device!(
    separation_widens_gaps_and_keeps_neighbors,
    data_without_clusters_stays_in_one_piece,
    a_long_gradient_does_not_snap,
    a_trajectory_is_not_torn,
    heavy_tails_leave_room_for_the_bulk,
    a_small_remote_cluster_stays_near_the_map,
);

fn table(rows: usize, width: usize, value: impl Fn(usize, usize) -> f32) -> Matrix<f32> {
    Matrix::new(Vec::from_iter((0..rows * width).map(|at| value(at / width, at % width))), width)
}

/// Returns the default map and the classic one.
fn both_maps(context: &Context, data: &Matrix<f32>) -> [Matrix<f32>; 2] {
    [None, Some(0.0)].map(|separation| Job::new(data, |settings| settings.layout.separation = separation).map(context))
}

/// Returns the median distance to a point's `k`-th neighbour.
fn spacing(map: &Matrix<f32>, k: usize) -> f64 {
    let reach = |row: usize| {
        let distances = Vec::from_iter((0..map.rows()).map(|other| distance(map.row(row), map.row(other))));
        quantile(distances, k as f64 / map.rows() as f64).unwrap()
    };
    median((0..map.rows()).step_by(7).map(reach)).unwrap()
}

/// Returns the lengths of the edges of the map's minimum spanning tree, by Prim's algorithm.
fn spanning_edges(map: &Matrix<f32>) -> Vec<f64> {
    let mut outside = Vec::from_iter((1..map.rows()).map(|row| (f64::INFINITY, row)));
    let (mut newest, mut edges) = (0, Vec::new());
    while !outside.is_empty() {
        outside.iter_mut().for_each(|(gap, row)| *gap = gap.min(distance(map.row(*row), map.row(newest))));
        let nearest = (0..outside.len()).min_by(|&a, &b| outside[a].0.total_cmp(&outside[b].0)).unwrap();
        let (gap, row) = outside.swap_remove(nearest);
        edges.push(gap);
        newest = row;
    }
    edges
}

/// Returns the length of the longer side of the box that holds all but the outer `share` at each end of each axis.
fn extent(map: &Matrix<f32>, share: f64) -> f64 {
    let side = |axis: usize| {
        let [low, high] = [share, 1.0 - share].map(|share| quantile(map.column(axis), share).unwrap());
        f64::from(high - low)
    };
    side(0).max(side(1))
}

fn separation_widens_gaps_and_keeps_neighbors(context: &Context) {
    let data = blobs(8000, 20, 8, 1.0);
    let maps = both_maps(context, &data);
    // Rows eight apart are in one cluster, and consecutive rows are not.
    let [separated, classic] = maps.each_ref().map(|map| {
        let mean = |apart: usize| (0..7000).map(|row| distance(map.row(row), map.row(row + apart))).sum::<f64>();
        mean(1) / mean(8)
    });
    assert!(separated > 1.15 * classic, "clusters are {separated} of their widths apart, and {classic} in t-SNE");
    let [separated, classic] = maps.map(|map| kept_neighbors(&data, &map));
    assert!(separated > classic - 0.02, "{separated} of the neighbours are kept, and {classic} in t-SNE");
}

fn data_without_clusters_stays_in_one_piece(context: &Context) {
    let uniform = |row: usize, column: usize| Random::new(3, Purpose::Start).below(2 * row + column, 1 << 20) as f32;
    let gradient =
        |row: usize, column: usize| noise(8)(row * 10 + column) + f32::from(column == 0) * row as f32 / 100.0;
    for (name, data) in [
        ("noise", blobs(4000, 20, 1, 0.0)),
        ("square", table(4000, 2, uniform)),
        ("gradient", table(4000, 10, gradient)),
    ] {
        let maps = both_maps(context, &data);
        let widest_gap = spanning_edges(&maps[0]).into_iter().fold(0.0, f64::max) / spacing(&maps[0], 10);
        assert!(widest_gap < 3.0, "{name} has a gap of {widest_gap} times the distance to the tenth neighbour");
        // In a clump, the near neighbours are much nearer than the far ones.
        let [separated, classic] = maps.map(|map| spacing(&map, 200) / spacing(&map, 10));
        assert!(separated < 1.1 * classic, "{name} is clumped by {separated}, and by {classic} in t-SNE");
    }
}

fn a_long_gradient_does_not_snap(context: &Context) {
    let data =
        table(20_000, 20, |row, column| if column == 0 { row as f32 / 200.0 } else { noise(8)(row * 20 + column) });
    let map = Job::new(&data, |_| ()).map(context);
    let middle =
        |part: usize| [0, 1].map(|axis| (0..400).map(|row| map.row(400 * part + row)[axis] / 400.0).sum::<f32>());
    let steps = Vec::from_iter((1..50).map(|part| distance(&middle(part - 1), &middle(part))));
    let usual = median(steps.iter().copied()).unwrap();
    assert!(steps.iter().all(|&step| step < 1.7 * usual), "{steps:?}");
}

fn a_trajectory_is_not_torn(context: &Context) {
    for seed in 0..3 {
        let mut walk = Vec::from_iter((0..3000 * 50).map(noise(seed)));
        (50..walk.len()).for_each(|at| walk[at] += walk[at - 50]);
        let map = Job::new(&Matrix::new(walk, 50), |_| ()).map(context);
        let longest = (1..3000).map(|row| distance(map.row(row - 1), map.row(row))).fold(0.0, f64::max);
        assert!(longest < 0.05 * extent(&map, 0.0), "walk {seed} has a step of {longest} in {}", extent(&map, 0.0));
    }
}

fn heavy_tails_leave_room_for_the_bulk(context: &Context) {
    let rows = blobs(3000, 20, 5, 2.0);
    let map = Job::new(&table(3000, 20, |row, column| (2.0 * rows.row(row)[column]).exp()), |_| ()).map(context);
    assert!(extent(&map, 0.05) > 0.6 * extent(&map, 0.0), "{} of {}", extent(&map, 0.05), extent(&map, 0.0));
}

fn a_small_remote_cluster_stays_near_the_map(context: &Context) {
    let rows = blobs(2500, 20, 6, 1.5);
    let data = table(2500, 20, |row, column| rows.row(row)[column] + if row < 15 { 30.0 } else { 0.0 });
    let map = Job::new(&data, |_| ()).map(context);
    assert!(extent(&map, 0.01) > 0.7 * extent(&map, 0.0), "{} of {}", extent(&map, 0.01), extent(&map, 0.0));
}
