//! The graph against brute force in f64.

use super::*;

on_each_device!(
    exact_search_finds_every_neighbor,
    ivf_over_every_list_finds_every_neighbor,
    ivf_reaches_the_recall_that_it_reports,
    short_lists_probe_on,
    codes_find_more_with_more_bytes_bits_and_candidates,
    awkward_data_keeps_its_neighbors,
    cosine_distances_are_one_minus_the_cosine,
    centers_are_the_nearest_and_the_means_of_their_rows,
    row_ranges_and_memory_change_no_byte,
);

/// The share of neighbours, in up to 300 rows, that are no further than the true k-th, within `slack`.
/// Every row must also be well formed, with its distances right within `slack`.
pub fn recall(data: &Matrix<f32>, graph: &Graph, slack: f64, measure: impl Fn(&[f32], &[f32]) -> f64) -> f64 {
    let (k, mut hits, mut all) = (graph.neighbors.width(), 0, 0);
    for row in (0..data.rows()).step_by(data.rows().div_ceil(300)) {
        let truth: Vec<f64> = (0..data.rows()).map(|other| measure(data.row(row), data.row(other))).collect();
        let limit = *truth.clone().select_nth_unstable_by(k, f64::total_cmp).1;
        let (ids, distances) = (graph.neighbors.row(row), graph.distances.row(row));
        let distinct: std::collections::HashSet<_> = ids.iter().collect();
        assert!(
            distinct.len() == k && !ids.contains(&(row as u32)) && distances.is_sorted(),
            "row {row}: {ids:?} at {distances:?}"
        );
        for (&id, &found) in ids.iter().zip(distances) {
            let expected = truth[id as usize];
            assert!(
                (f64::from(found) - expected).abs() <= slack * expected,
                "{row} to {id} is {expected}, not {found}"
            );
            hits += usize::from(expected <= limit * (1.0 + slack));
        }
        all += k;
    }
    hits as f64 / all as f64
}

/// Rows, dimensions that fit no tile, and k.
const SHAPES: [(usize, usize, usize); 9] = [
    (2, 1, 1),
    (33, 3, 32),
    (700, 7, 1),
    (700, 33, 31),
    (900, 100, 33),
    (600, 129, 64),
    (400, 785, 5),
    (900, 20, 257),
    (2500, 8, 300),
];

fn exact_search_finds_every_neighbor(context: &Context) {
    for (rows, dimension, k) in SHAPES {
        let data = blobs(rows, dimension, 5, 2.0);
        let job = Job::new(&data, |settings| (settings.graph.k, settings.graph.index) = (Some(k), Some(Index::Exact)));
        assert_eq!(recall(&data, &job.graph(context), 1e-5, distance), 1.0, "{rows} × {dimension}, k = {k}");
    }
}

fn ivf_over_every_list_finds_every_neighbor(context: &Context) {
    for (rows, dimension, k) in SHAPES {
        let (data, lists) = (blobs(rows, dimension, 5, 2.0), Some(rows.min(7)));
        let job = Job::new(&data, |settings| {
            (settings.graph.k, settings.graph.probes, settings.quantize.centers) = (Some(k), lists, lists)
        });
        assert_eq!(recall(&data, &job.graph(context), 5e-3, distance), 1.0, "{rows} × {dimension}, k = {k}");
    }
}

fn ivf_reaches_the_recall_that_it_reports(context: &Context) {
    let data = blobs(12_000, 12, 4, 3.0);
    let search = |target| {
        let graph = Job::new(&data, |settings| {
            (settings.graph.recall, settings.graph.index) = (Some(target), Some(Index::Ivf))
        })
        .graph(context);
        let found = recall(&data, &graph, 2e-3, distance);
        assert!(
            found >= target && (found - graph.search.recall).abs() < 0.04,
            "{found} for {target}: {:?}",
            graph.search
        );
        graph.search
    };
    let (low, high) = (search(0.6), search(0.95));
    assert!(2 * low.probes < high.probes && high.probes < high.lists / 4, "{low:?} {high:?}");
}

fn codes_find_more_with_more_bytes_bits_and_candidates(context: &Context) {
    let data = blobs(5000, 21, 4, 3.0);
    let search = |bytes, bits, rerank| {
        let job = Job::new(&data, |settings| {
            (settings.quantize.code_bytes, settings.quantize.code_bits, settings.quantize.centers) =
                (bytes, bits, Some(20));
            (settings.graph.index, settings.graph.rerank) = (Some(Index::IvfPq), rerank);
        });
        let graph = job.graph(context);
        let found = recall(&data, &graph, 1e-5, distance);
        assert!((found - graph.search.recall).abs() < 0.03, "{found}: {:?}", graph.search);
        found
    };
    let usual = search(None, None, None);
    let lesser = [search(Some(2), None, None), search(None, Some(3), None), search(None, None, Some(1))];
    assert!(usual > 0.95 && lesser.iter().all(|lesser| (0.3..usual - 0.05).contains(lesser)), "{usual} {lesser:?}");
}

fn short_lists_probe_on(context: &Context) {
    let data = blobs(2000, 4, 1, 0.0);
    let job = Job::new(&data, |settings| (settings.graph.k, settings.graph.probes) = (Some(100), Some(1)));
    assert!(recall(&data, &job.graph(context), 5e-3, distance) > 0.7);
}

fn awkward_data_keeps_its_neighbors(context: &Context) {
    let plain = blobs(3000, 10, 6, 3.0);
    let changed = |change: &dyn Fn(usize, f32) -> f32| {
        Matrix::new(plain.values().iter().enumerate().map(|(at, &value)| change(at, value)).collect::<Vec<_>>(), 10)
    };
    let cases = [
        ("an offset", changed(&|_, value| value + 1e4)),
        ("huge units", changed(&|_, value| value * 1e20)),
        ("tiny units", changed(&|_, value| value * 1e-20)),
        ("wild rows", changed(&|at, value| if at / 10 % 500 == 0 { 1e7 * value } else { value })),
        ("whole numbers, with ties", changed(&|_, value| value.round())),
        ("2,000 copies of a row", changed(&|at, value| if at / 10 % 3 > 0 { 1.0 } else { value })),
        ("a speck", changed(&|at, value| if at / 10 % 11 > 0 { 1e-4 * value } else { value })),
        ("more remote clusters than centers", blobs(3000, 10, 60, 3e3)),
    ];
    for (name, data) in cases {
        for (index, least) in [(Index::Exact, 1.0), (Index::Ivf, 0.95)] {
            let job =
                Job::new(&data, |settings| (settings.graph.index, settings.quantize.centers) = (Some(index), Some(40)));
            let found = recall(&data, &job.graph(context), 5e-3, distance);
            assert!(found >= least, "{name}, {index:?}: recall {found}");
        }
    }
}

fn cosine_distances_are_one_minus_the_cosine(context: &Context) {
    let data = blobs(800, 24, 3, 1.0);
    let graph = Job::new(&data, |settings| settings.input.metric = Some(Metric::Cosine)).graph(context);
    let cosine = |a: &[f32], b: &[f32]| {
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>();
        1.0 - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
    };
    assert_eq!(recall(&data, &graph, 1e-4, cosine), 1.0);
}

fn centers_are_the_nearest_and_the_means_of_their_rows(context: &Context) {
    let data = blobs(1500, 35, 4, 3.0);
    let job = Job::new(&data, |settings| {
        (settings.quantize.centers, settings.quantize.sample, settings.quantize.rounds) =
            (Some(12), Some(1500), Some(80));
    });
    let (centers, graph) = (job.centers(context), job.graph(context));
    let restore = |(&value, offset): (&f32, &f64)| (f64::from(value) * centers.space.scale + offset) as f32;
    let vectors: Vec<Vec<f32>> = (0..12)
        .map(|center| centers.vectors.row(center).iter().zip(&centers.space.offset).map(restore).collect())
        .collect();
    for row in 0..data.rows() {
        let mut truth: Vec<f64> = vectors.iter().map(|center| distance(data.row(row), center)).collect();
        let named: Vec<f64> = graph.centers.row(row).iter().map(|&center| truth[center as usize]).collect();
        truth.sort_by(f64::total_cmp);
        for ((named, truth), &found) in named.iter().zip(truth).zip(graph.center_distances.row(row)) {
            assert!((named / truth - 1.0).abs() < 1e-4 && (f64::from(found) / truth - 1.0).abs() < 1e-4);
        }
    }
    for (center, vector) in vectors.iter().enumerate() {
        let rows: Vec<usize> = (0..data.rows()).filter(|&row| graph.centers.row(row)[0] as usize == center).collect();
        let mean: Vec<f32> =
            (0..35).map(|axis| rows.iter().map(|&row| data.row(row)[axis]).sum::<f32>() / rows.len() as f32).collect();
        assert!(distance(&mean, vector) < 0.3 && (centers.shares[center] - rows.len() as f32 / 1500.0).abs() < 0.005);
        let variance = rows.iter().map(|&row| distance(data.row(row), &mean).powi(2)).sum::<f64>() / rows.len() as f64;
        assert!((f64::from(centers.variances[center]) * centers.space.scale.powi(2) / variance - 1.0).abs() < 0.02);
    }
}

fn row_ranges_and_memory_change_no_byte(context: &Context) {
    let data = blobs(9000, 200, 30, 0.5);
    for index in [Index::Ivf, Index::Exact, Index::IvfPq] {
        let job =
            Job::new(&data, |settings| (settings.graph.index, settings.quantize.centers) = (Some(index), Some(30)));
        let (centers, whole) = (job.centers(context), job.graph(context));
        let part = |context: &Context, rows| graph(context, &job.vectors, &centers, &job.settings.graph, rows).unwrap();

        // The vectors take 7.2 MB, and the graph 2.7 MB of the host's.
        let small = context.backend.with_room(4 << 20);
        assert!(part(&Context { backend: &small, monitor: &(), memory: 7 << 20 }, 0..9000) == whole);
        let shard = part(context, 4001..4500);
        assert_eq!(shard.neighbors.values()[..], whole.neighbors.values()[4001 * 32..4500 * 32]);
        assert_eq!(shard.distances.values()[..], whole.distances.values()[4001 * 32..4500 * 32]);
        assert_eq!(shard.centers.values()[..], whole.centers.values()[4001 * 5..4500 * 5]);
        assert_eq!(shard.search, whole.search);
    }
}
