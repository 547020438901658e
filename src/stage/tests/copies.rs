//! Inputs in which many rows are equal, or nearly so.

use super::{maps::kept_neighbors, *};

on_each_device!(
    copies_share_one_spot_and_leave_the_map_to_the_rest,
    a_crowded_row_finds_its_nearest_distinct_rows,
    clusters_stay_apart_beside_rows_that_differ_only_by_rounding,
);

/// Returns 1,500 distinct rows, and those followed by 600 copies of the first and 3 of each of the next 300.
fn rows_with_copies() -> (Matrix<f32>, Matrix<f32>) {
    let distinct = blobs(1500, 12, 5, 2.0);
    let data = distinct.take(&Vec::from_iter((0..3000).map(|row| original(row) as u32)));
    (distinct, data)
}

fn original(row: usize) -> usize {
    match row {
        ..1500 => row,
        1500..2100 => 0,
        _ => 1 + row % 300,
    }
}

fn copies_share_one_spot_and_leave_the_map_to_the_rest(context: &Context) {
    let (distinct, data) = rows_with_copies();
    let job = Job::new(&data, |_| ());
    assert_eq!(job.graph(context).copies(), 1500);
    let map = job.map(context);
    assert!((0..3000).all(|row| map.row(row) == map.row(original(row))));
    let with = kept_neighbors(&distinct, &map.take(&Vec::from_iter(0..1500)));
    let without = kept_neighbors(&distinct, &Job::new(&distinct, |_| ()).map(context));
    assert!(with > without - 0.03, "{with} of the neighbours are kept beside copies, and {without} without them");
}

fn a_crowded_row_finds_its_nearest_distinct_rows(context: &Context) {
    let (distinct, data) = rows_with_copies();
    for index in [Index::Exact, Index::Ivf] {
        let job =
            Job::new(&data, |settings| (settings.graph.index, settings.quantize.centers) = (Some(index), Some(40)));
        let whole = job.graph(context);
        assert!(whole.crowded.len() > 100 && whole.crowded[0].row == 0);
        for crowded in &whole.crowded {
            let others = (0..1500).filter(|&other| other != crowded.row);
            let mut truth = Vec::from_iter(others.map(|other| distance(data.row(crowded.row), distinct.row(other))));
            truth.sort_by(f64::total_cmp);
            assert_eq!(crowded.neighbors.len(), whole.neighbors.width());
            for (&other, truth) in crowded.neighbors.iter().zip(truth) {
                let found = distance(data.row(crowded.row), data.row(other as usize));
                assert!(other < 1500 && (found / truth - 1.0).abs() < 5e-3, "{index:?}: {crowded:?}");
            }
        }
    }
}

fn clusters_stay_apart_beside_rows_that_differ_only_by_rounding(context: &Context) {
    // The first 900 rows are near 0, and the rest form six clusters on a line.
    let cluster = |row: usize| if row < 900 { 0 } else { 1 + row % 6 };
    for rounding in [1e-16, 1e-28] {
        let value = |at: usize| cluster(at / 10) as f32 + noise(2)(at) * if at < 9000 { rounding } else { 0.05 };
        let map = Job::new(&Matrix::new(Vec::from_iter((0..15_000).map(value)), 10), |_| ()).map(context);
        for row in 900..1500 {
            let apart = |other: &usize| distance(map.row(row), map.row(*other)).to_bits();
            let nearest = (0..1500).filter(|&other| other != row).min_by_key(apart).unwrap();
            assert_eq!(cluster(nearest), cluster(row), "beside noise of {rounding}");
        }
    }
}
