//! Metrics and preparations, against the same worked out plainly.

use super::{neighbors::recall, *};
use crate::artifact::Space;

on_each_device!(
    correlation_distances_are_one_minus_pearsons,
    the_largest_inner_products_are_nearest,
    the_widest_rows_take_the_inner_products_further_coordinate,
    rows_that_a_metric_cannot_compare_are_refused,
    arcsinh_comes_before_standardizing,
    codes_are_of_the_principal_components,
    principal_components_keep_the_signal_and_drop_the_noise,
);

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

/// Changes each value, given its row and column.
fn changed(data: &Matrix<f32>, change: impl Fn(usize, usize, f32) -> f32) -> Matrix<f32> {
    let values = data.values().iter().enumerate();
    Matrix::new(
        Vec::from_iter(values.map(|(at, &value)| change(at / data.width(), at % data.width(), value))),
        data.width(),
    )
}

fn correlation_distances_are_one_minus_pearsons(context: &Context) {
    let data = changed(&blobs(800, 24, 3, 1.0), |row, _, value| value + row as f32 % 7.0);
    let graph = Job::new(&data, |settings| settings.input.metric = Some(Metric::Correlation)).graph(context);
    let covariance = |a: &[f32], b: &[f32]| dot(a, b) - dot(a, &[1.0; 24]) * dot(b, &[1.0; 24]) / 24.0;
    let pearson = |a: &[f32], b: &[f32]| 1.0 - covariance(a, b) / (covariance(a, a) * covariance(b, b)).sqrt();
    assert_eq!(recall(&data, &graph, 1e-4, pearson), 1.0);
}

fn the_largest_inner_products_are_nearest(context: &Context) {
    let data = changed(&blobs(3000, 16, 5, 1.0), |row, _, value| value * (1.0 + row as f32 % 3.0));
    let longest = (0..3000).map(|row| dot(data.row(row), data.row(row))).fold(0.0, f64::max).sqrt();
    // A row need not be its own nearest, so the reference makes it so.
    let measure = |a: &[f32], b: &[f32]| if a == b { 0.0 } else { 1.0 - dot(a, b) / dot(a, a).sqrt() / longest };
    for (index, least) in [(Index::Exact, 1.0), (Index::Ivf, 0.95), (Index::IvfPq, 0.9)] {
        let job = Job::new(&data, |settings| {
            (settings.input.metric, settings.graph.index) = (Some(Metric::InnerProduct), Some(index));
        });
        let found = recall(&data, &job.graph(context), 5e-3, measure);
        assert!(found >= least, "{index:?}: recall {found}");
    }
}

fn rows_that_a_metric_cannot_compare_are_refused(context: &Context) {
    let cases = [
        (Metric::Correlation, 0.1, "row 17 is constant"),
        (Metric::InnerProduct, 0.0, "row 17 is all zeros"),
        (Metric::InnerProduct, 1e6, "row 17 is 1e6 times"),
    ];
    for (metric, level, words) in cases {
        let data = changed(&blobs(50, 9, 1, 0.0), |row, _, value| if row == 17 { level } else { value });
        let error = Space::fit(&Vectors::from(data.clone()), metric, None).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
        assert_eq!(Job::new(&data, |_| ()).centers(context).vectors.width(), 9);
    }
}

fn codes_are_of_the_principal_components(context: &Context) {
    // Eight components hold all of these rows.
    let data = changed(&blobs(3000, 40, 5, 1.0), |_, column, value| if column % 5 == 0 { value } else { 1.0 });
    let job = Job::new(&data, |settings| {
        (settings.input.pca, settings.quantize.code_bytes, settings.graph.index) =
            (Some(8), Some(4), Some(Index::IvfPq));
    });
    let found = recall(&data, &job.graph(context), 1e-3, distance);
    assert!(found > 0.95, "recall {found}");
}

fn arcsinh_comes_before_standardizing(context: &Context) {
    let data = changed(
        &blobs(700, 6, 3, 2.0),
        |_, column, value| if column == 5 { 3.0 } else { value * 8f32.powi(column as i32) },
    );
    for (cofactor, standardize) in [(Some(5.0), false), (None, true), (Some(5.0), true)] {
        let mut expected =
            changed(&data, |_, _, value| cofactor.map_or(value, |cofactor| (value / cofactor as f32).asinh()));
        if standardize {
            let deviation = |column: usize| {
                let values = || expected.values()[column..].iter().step_by(6).map(|&value| f64::from(value));
                let mean = values().sum::<f64>() / 700.0;
                (values().map(|value| (value - mean).powi(2)).sum::<f64>() / 700.0).sqrt() as f32
            };
            let deviations = [0, 1, 2, 3, 4].map(deviation);
            expected = changed(&expected, |_, column, value| value / deviations.get(column).unwrap_or(&1.0));
        }
        let job = Job::new(&data, |settings| {
            (settings.input.arcsinh, settings.input.standardize) = (cofactor, Some(standardize))
        });
        assert_eq!(recall(&expected, &job.graph(context), 1e-4, distance), 1.0, "{cofactor:?}, {standardize}");
    }
}

fn principal_components_keep_the_signal_and_drop_the_noise(context: &Context) {
    // Three columns of signal, turned onto orthonormal rows of a Hadamard matrix, under noise in all 512.
    let signal = blobs(1500, 3, 1, 0.0);
    let sign =
        |axis: usize, column: usize| if ((axis + 1) & column).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
    let value = |at: usize| {
        let turned: f32 = (0..3).map(|axis| signal.row(at / 512)[axis] * sign(axis, at % 512) / 512f32.sqrt()).sum();
        if at / 512 == 777 { 1e4 * noise(4)(at) } else { 50.0 + turned + 0.03 * noise(3)(at) }
    };
    let data = Matrix::new(Vec::from_iter((0..1500 * 512).map(value)), 512);
    let truth = Job::new(&signal, |_| ()).graph(context);
    let compare = |graph: &Graph| {
        let kept = |row| graph.neighbors.row(row).iter().filter(|id| truth.neighbors.row(row).contains(id)).count();
        let stretch = |row| f64::from(graph.distances.row(row)[31] / truth.distances.row(row)[31]);
        ((0..700).map(kept).sum::<usize>() as f64 / 700.0 / 32.0, (0..700).map(stretch).sum::<f64>() / 700.0)
    };
    let job = Job::new(&data, |settings| settings.input.pca = Some(3));
    let (whole, plain) = (job.graph(context), Job::new(&data, |_| ()).graph(context));
    let ((kept, stretch), (kept_plain, stretch_plain)) = (compare(&whole), compare(&plain));
    assert!(kept > 0.9 && kept > kept_plain && (stretch - 1.0).abs() < 0.02 && stretch_plain > 1.5, "{kept} {stretch}");

    // A row's components do not depend on the rows that are read with it.
    let space = job.centers(context).space;
    let (source, mut all, mut one) = (rows::RowsInSpace { vectors: &job.vectors, space: &space }, [0.0; 800], [0.0; 8]);
    source.fill(|row| row, 0, &mut all);
    for (row, expected) in all.chunks(8).enumerate() {
        source.fill(|row| row, row, &mut one);
        assert_eq!(one, expected);
    }
}

fn the_widest_rows_take_the_inner_products_further_coordinate(context: &Context) {
    let job = Job::new(&blobs(8, crate::vectors::MOST_DIMENSIONS, 4, 3.0), |settings| {
        (settings.input.metric, settings.graph.k) = (Some(Metric::InnerProduct), Some(1));
    });
    assert_eq!(job.graph(context).neighbors.values()[..], [4, 5, 6, 7, 0, 1, 2, 3]);
}
