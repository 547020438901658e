//! New rows on a finished map.

use super::*;

on_each_device!(
    placed_rows_rest_under_the_maps_own_kernel,
    new_rows_join_their_clusters_each_by_itself,
    rows_land_by_their_exact_nearest_in_the_maps_own_space
);

fn rows(data: &Matrix<f32>, rows: impl IntoIterator<Item = usize>) -> Matrix<f32> {
    Matrix::new(Vec::from_iter(rows.into_iter().flat_map(|row| data.row(row)).copied()), data.width())
}

fn placer<'a>(
    context: &'a Context,
    job: &'a Job,
    positions: &'a Matrix<f32>,
) -> impl Fn(&Matrix<f32>, PlaceSettings) -> Matrix<f32> {
    let centers = job.centers(context);
    move |new, settings| {
        let parameters = settings.resolve(job.vectors.shape(), centers.vectors.rows()).unwrap();
        let dof = job.settings.layout.dof(2) as f32;
        let atlas = Atlas {
            vectors: job.vectors.clone(),
            centers: centers.clone(),
            positions: positions.clone(),
            nearest: None,
            dof,
        };
        Placer::new(context, atlas, parameters).unwrap().place(context, &new.clone().into()).unwrap().positions
    }
}

fn new_rows_join_their_clusters_each_by_itself(context: &Context) {
    // Enough rows for the lists to be searched. The clusters overlap, and their places on the map are far apart.
    let data = blobs(12_600, 10, 6, 1.0);
    let home = |row: usize| [100.0 * (row % 3) as f32, 100.0 * (row % 2) as f32];
    let map = Matrix::new(Vec::from_iter((0..24_000).map(|at| home(at / 2)[at % 2] + noise(5)(at))), 2);
    let (job, new) = (Job::new(&rows(&data, 0..12_000), |_| ()), rows(&data, 12_000..12_600));
    let place = placer(context, &job, &map);
    let placed = place(&new, PlaceSettings::default());
    let near = |row: usize, cluster: usize| distance(placed.row(row), &home(cluster)) < 4.0;
    assert!((0..600).all(|row| (0..6).any(|cluster| near(row, cluster))), "a row lies between clusters");
    let right = (0..600).filter(|&row| near(row, row)).count();
    assert!((500..600).contains(&right), "{right}");

    assert!(place(&rows(&new, [77]), PlaceSettings::default()) == rows(&placed, [77]));
    assert!(place(&rows(&new, (0..300).rev()), PlaceSettings::default()) == rows(&placed, (0..300).rev()));
    let settings = [(Some(40), Some(16.0 / 3.0), None), (Some(16), Some(2.0), None), (None, None, Some(0.3))];
    for (k, perplexity, recall) in settings {
        assert!(place(&new, PlaceSettings { k, perplexity, recall }) != placed, "{k:?} {perplexity:?} {recall:?}");
    }
    // One list holds far fewer than this.
    let wide = place(&new, PlaceSettings { k: Some(200), perplexity: None, recall: Some(0.01) });
    assert!(wide.values().iter().all(|value| value.is_finite()));
}

fn rows_land_by_their_exact_nearest_in_the_maps_own_space(context: &Context) {
    let (data, map) = (blobs(600, 12, 3, 2.0), blobs(600, 3, 5, 9.0));
    let nearest = || PlaceSettings { k: Some(1), ..PlaceSettings::default() };
    let job = Job::new(&data, |settings| {
        (settings.input.arcsinh, settings.input.standardize, settings.input.pca) = (Some(0.5), Some(true), Some(4));
    });
    assert!(placer(context, &job, &map)(&rows(&data, 100..140), nearest()) == rows(&map, 100..140));

    let job = Job::new(&data, |settings| settings.input.metric = Some(Metric::Correlation));
    let stretched = Matrix::new(Vec::from_iter(data.values().iter().map(|value| 3.0 * value + 7.0)), 12);
    assert!(placer(context, &job, &map)(&stretched, nearest()) == map);
}

/// At rest, the gradient of Σ p dof ln(1 + d² / dof) vanishes. Two mapped rows are equally near, and a third is less
/// so.
fn placed_rows_rest_under_the_maps_own_kernel(context: &Context) {
    let data = Matrix::new(vec![-1.0, 1.0, 1.0, 40.0, 50.0], 1);
    let map = Matrix::new(vec![0.0, 0.0, 3.0, 0.0, 3.0, 0.0, 90.0, 0.0, 99.0, 0.0], 2);
    let settings = || PlaceSettings { k: Some(3), perplexity: Some(3.0), recall: None };
    for dof in [0.5, 1.0, 4.0] {
        let job = Job::new(&data, |settings| settings.layout.tail = Some(dof));
        let x = f64::from(placer(context, &job, &map)(&Matrix::new(vec![0.0], 1), settings()).values()[0]);
        let slope: f64 = [0.0, 3.0, 3.0].iter().map(|other| (x - other) / (1.0 + (x - other).powi(2) / dof)).sum();
        assert!(slope.abs() < 1e-3 && (1.5..3.0).contains(&x), "{slope} at {x} with {dof}");
    }
}
