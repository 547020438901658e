//! Whole maps: what they keep of the input, and what may not change them.

use std::sync::Mutex;

use arrow_buffer::Buffer;

use super::*;
use crate::error::failed;

on_each_device!(
    the_descent_turns_a_poor_map_into_a_good_one,
    a_small_map_of_noise_settles,
    many_near_copies_of_a_row_do_not_shake_the_map,
    anchors_keep_the_order_of_a_line,
    the_carry_keeps_large_distances,
    diffuse_clusters_lie_outside_tight_ones,
    a_few_rows_give_distinct_finite_points,
    threads_change_no_byte,
    short_launches_change_no_byte,
    stages_resume_to_the_same_bytes,
    a_large_layout_resumes_to_the_same_bytes,
    a_job_that_cannot_fit_says_so,
);

/// The share of points' ten nearest in `data` that are among their ten nearest on the map.
pub fn kept_neighbors(data: &Matrix<f32>, map: &Matrix<f32>) -> f64 {
    let nearest = |table: &Matrix<f32>, row: usize| {
        let mut others: Vec<_> =
            (0..table.rows()).map(|other| (distance(table.row(row), table.row(other)), other)).collect();
        others.select_nth_unstable_by(10, |a, b| a.0.total_cmp(&b.0));
        Vec::from_iter(others[..=10].iter().map(|other| other.1).filter(|&other| other != row))
    };
    let kept = |row| {
        let on_map = nearest(map, row);
        nearest(data, row).iter().filter(|other| on_map.contains(other)).count()
    };
    let sample = (0..data.rows()).step_by(data.rows().div_ceil(1000));
    sample.clone().map(kept).sum::<usize>() as f64 / (10 * sample.len()) as f64
}

/// Pearson's, between the distances of some pairs in `data` and on the map.
pub fn distance_correlation(data: &Matrix<f32>, map: &Matrix<f32>) -> f64 {
    let centered = |table: &Matrix<f32>| {
        let distances: Vec<f64> =
            (0..100).flat_map(|a| (0..a).map(move |b| distance(table.row(a), table.row(b)))).collect();
        let mean = distances.iter().sum::<f64>() / distances.len() as f64;
        distances.iter().map(|distance| distance - mean).collect::<Vec<_>>()
    };
    let (a, b) = (centered(data), centered(map));
    linear::dot(&a, &b) / (linear::dot(&a, &a) * linear::dot(&b, &b)).sqrt()
}

fn the_descent_turns_a_poor_map_into_a_good_one(context: &Context) {
    // Enough rows for the field on either device.
    let data = blobs(9000, 6, 6, 4.0);
    let kept = |dimensions, iterations| {
        let job = Job::new(&data, |settings| {
            (settings.layout.dimensions, settings.layout.iterations) = (Some(dimensions), Some(iterations))
        });
        kept_neighbors(&data, &job.map(context))
    };
    let (start, flat, solid) = (kept(2, 0), kept(2, 150), kept(3, 150));
    assert!(start < 0.25 && flat > 0.4 && solid > flat, "{start} at the start, {flat} in 2D, {solid} in 3D");
}

fn a_small_map_of_noise_settles(context: &Context) {
    let uniform = |at| Random::new(7, Purpose::Start).below(at, 1000) as f32;
    let data = Matrix::new((0..40_000).map(uniform).collect::<Vec<_>>(), 10);
    let kept = kept_neighbors(&data, &Job::new(&data, |_| ()).map(context));
    assert!(kept > 0.35, "{kept}");
}

fn many_near_copies_of_a_row_do_not_shake_the_map(context: &Context) {
    let rows = blobs(2000, 30, 10, 1.0);
    let near_copies = (0..900 * 30).map(|at| rows.row(0)[at % 30] + 1e-4 * noise(9)(at));
    let data = Matrix::new(Vec::from_iter(rows.values().iter().copied().chain(near_copies)), 30);
    let job = Job::new(&data, |settings| settings.layout.snapshot_every = Some(399));
    let map = layout(context, &job.weights(context), &job.anchors(context), None, &job.settings.layout).unwrap();
    let last_step = |row: usize| distance(map.positions.row(row), map.snapshots[1].positions.row(row));
    let mean = (0..2900).map(last_step).sum::<f64>() / 2900.0;
    assert!(mean < 0.1, "the average point still moves by {mean}");
}

fn anchors_keep_the_order_of_a_line(context: &Context) {
    let line = Matrix::new((0..2000 * 9).map(|at| (at / 9) as f32 + noise(4)(at)).collect::<Vec<_>>(), 9);
    let anchors = Job::new(&line, |settings| settings.project.scale = Some(7.0)).anchors(context);
    let mut order = Vec::from_iter(0..anchors.vectors.rows());
    order.sort_by(|&a, &b| anchors.vectors.row(a)[0].total_cmp(&anchors.vectors.row(b)[0]));
    let apart = |a: usize, b: usize| distance(anchors.positions.row(a), anchors.positions.row(b));
    assert!(order.array_windows().all(|&[a, b, c]| apart(a, c) > apart(a, b).max(apart(b, c))));
    let values = anchors.positions.values();
    assert!((distance(values, &vec![0.0; values.len()]) / (values.len() as f64).sqrt() - 7.0).abs() < 1e-3);
}

fn the_carry_keeps_large_distances(context: &Context) {
    // Clusters that no edge joins, at uneven distances in a plane.
    let place = |at: usize| if at % 8 < 2 { 40.0 * noise(5)(at % 160).powi(3) } else { 0.0 };
    let data = Matrix::new((0..1400 * 8).map(|at| place(at) + noise(6)(at)).collect::<Vec<_>>(), 8);
    let correlation = |carry| {
        distance_correlation(&data, &Job::new(&data, |settings| settings.layout.anchor_carry = carry).map(context))
    };
    let (without, with) = (correlation(Some(0.0)), correlation(None));
    assert!(with > without + 0.1, "{with} with the carry, {without} without");
}

fn diffuse_clusters_lie_outside_tight_ones(context: &Context) {
    // The centers of all twelve clusters are about equally far apart, and the odd ones' rows are farther from
    // everything.
    let value = |at: usize| {
        let (cluster, axis) = (at / 64 % 12, at % 64);
        6.0 * f32::from(cluster == axis) + noise(3)(at) * if cluster % 2 == 0 { 0.3 } else { 0.8 }
    };
    let data = Matrix::new(Vec::from_iter((0..2400 * 64).map(value)), 64);
    let job = Job::new(&data, |_| ());
    let (weights, anchors) = (job.weights(context), job.anchors(context));
    let ratio = |anchors: &Anchors| {
        let map = layout(context, &weights, anchors, None, &job.settings.layout).unwrap().positions;
        let radii = |first: usize| (first..2400).step_by(2).map(|row| distance(map.row(row), &[0.0; 2])).sum::<f64>();
        radii(1) / radii(0)
    };
    let (with, without) =
        (ratio(&anchors), ratio(&Anchors { variances: vec![0.0; anchors.shares.len()].into(), ..anchors }));
    assert!(with > 1.15 * without.max(1.0), "{with} with the variances, {without} without");
}

fn a_few_rows_give_distinct_finite_points(context: &Context) {
    for (rows, dimensions) in [(2, 2), (3, 3), (10, 2), (31, 3)] {
        let map =
            Job::new(&blobs(rows, 10, 1, 0.0), |settings| settings.layout.dimensions = Some(dimensions)).map(context);
        let apart = |a, b| (1e-4..1e4).contains(&distance(map.row(a), map.row(b)));
        assert!(map.rows() == rows && (0..rows).all(|a| (0..a).all(|b| apart(a, b))), "{rows} rows: {map:?}");
    }
}

/// A job that takes every threaded path, briefly.
fn brief_job(dimensions: usize) -> Job {
    Job::new(&blobs(20_000, 8, 5, 3.0), |settings| {
        (settings.graph.index, settings.quantize.centers) = (Some(Index::Ivf), Some(100));
        (settings.layout.iterations, settings.layout.dimensions) = (Some(32), Some(dimensions));
    })
}

fn short_launches_change_no_byte(context: &Context) {
    let watched = context.backend.with_watchdog();
    for (index, dimension) in [(Index::Ivf, 8), (Index::IvfPq, 8), (Index::Exact, 200)] {
        let job = Job::new(&blobs(3000, dimension, 5, 3.0), |settings| {
            (settings.graph.index, settings.quantize.centers) = (Some(index), Some(20));
            (settings.layout.iterations, settings.layout.repulsion) = (Some(10), Some(RepulsionMethod::Sampled));
        });
        assert!(job.map(&Context { backend: &watched, ..*context }) == job.map(context), "{index:?}");
    }
}

fn threads_change_no_byte(context: &Context) {
    for job in [brief_job(2), brief_job(3)] {
        let map = |threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| job.map(context))
        };
        assert!(map(1) == map(5));
    }
}

/// Stops a stage at each checkpoint.
#[derive(Default)]
struct Interrupter(Mutex<Option<Vec<Buffer>>>);

impl Monitor for Interrupter {
    fn checkpoint_due(&self) -> bool {
        true
    }

    fn save(&self, parts: &[&[u8]]) -> Result<()> {
        *self.0.lock().unwrap() = Some(parts.iter().map(Buffer::from_slice_ref).collect());
        Err(failed!("interrupted"))
    }

    fn restore(&self) -> Option<Vec<Buffer>> {
        self.0.lock().unwrap().clone()
    }
}

/// The stage's result, after at least three interruptions.
pub fn interrupted<T>(context: &Context, stage: impl Fn(&Context) -> Result<T>) -> T {
    let context = Context { monitor: &Interrupter::default(), ..*context };
    let (stops, result) = (0..100).find_map(|stops| Some((stops, stage(&context).ok()?))).unwrap();
    assert!(stops >= 3);
    result
}

/// A map this large keeps its repulsion for a second iteration.
fn a_large_layout_resumes_to_the_same_bytes(context: &Context) {
    let job = Job::new(&blobs(50_000, 4, 5, 3.0), |settings| {
        (settings.graph.k, settings.quantize.centers, settings.layout.iterations) = (Some(8), Some(100), Some(42));
    });
    let (weights, anchors) = (job.weights(context), job.anchors(context));
    let stage = |context: &Context| layout(context, &weights, &anchors, None, &job.settings.layout);
    assert!(interrupted(context, stage) == stage(context).unwrap());
}

fn stages_resume_to_the_same_bytes(context: &Context) {
    let job = brief_job(2);
    let (centers, weights, anchors) = (job.centers(context), job.weights(context), job.anchors(context));
    assert!(
        interrupted(context, |context| layout(context, &weights, &anchors, None, &job.settings.layout)).positions
            == job.map(context)
    );

    for optimizer in [Optimizer::Gains, Optimizer::Sgd] {
        let settings = LayoutSettings {
            optimizer: Some(optimizer),
            repulsion: Some(RepulsionMethod::Sampled),
            negatives: Some(9),
            center_pull: Some(1.0),
            snapshot_every: Some(4),
            snapshot_forces: Some(true),
            ..job.settings.layout.clone()
        };
        let stage = |context: &Context| layout(context, &weights, &anchors, None, &settings);
        assert!(interrupted(context, stage) == stage(context).unwrap(), "{optimizer:?}");
    }

    let small = context.backend.with_room(3 << 20);
    let batched = Context { backend: &small, monitor: &(), memory: 13 << 20 };
    assert!(
        interrupted(&batched, |context| graph(context, &job.vectors, &centers, &job.settings.graph, 0..20_000))
            == job.graph(context)
    );
}

fn a_job_that_cannot_fit_says_so(context: &Context) {
    let job = brief_job(2);
    let check = |context: &Context| job.plan().tasks.iter().try_for_each(|task| task.need.check(context));
    check(context).unwrap();
    let small = context.backend.with_room(1 << 20);
    let message = check(&Context { backend: &small, monitor: &(), memory: 1 << 20 }).unwrap_err().to_string();
    assert!(
        message.contains(" needs ") && message.contains("1.00 MiB is free") && message.contains("memory,"),
        "{message}"
    );
}
